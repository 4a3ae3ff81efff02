"""Reads the data of genai-prices."""

import datetime
import sys
from collections.abc import Iterator
from decimal import Decimal

from genai_prices.data import providers
from genai_prices.types import ConditionalPrice, ModelInfo, StartDateConstraint, TieredPrices, TimeOfDateConstraint

# Each column of a table, with its field in genai-prices.
FIELDS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}


def find_model(provider: str | None, name: str) -> ModelInfo | None:
    price_list = next((p for p in providers if p.id == provider), None)
    return price_list.find_model(name, all_providers=providers) if price_list else None


def rows(model: ModelInfo) -> Iterator[dict[str, str]]:
    """Yields a row for each period and tier. A cache without a price of its own costs what input does."""
    for period in model.prices if isinstance(model.prices, list) else [ConditionalPrice(prices=model.prices)]:
        rates: dict[str, Decimal | TieredPrices] = {}
        for column, field in FIELDS.items():
            rate = getattr(period.prices, field, None)
            rates[column] = rates.get("input", Decimal(0)) if rate is None else rate
        starts = {tier.start for rate in rates.values() if isinstance(rate, TieredPrices) for tier in rate.tiers}
        for above in sorted({0} | starts):
            amounts = {column: str(millionths(rate, above)) for column, rate in rates.items()}
            yield conditions(period.constraint) | {"above": str(above or "")} | amounts


def conditions(constraint: StartDateConstraint | TimeOfDateConstraint | None) -> dict[str, str]:
    if constraint is None:
        return {}
    if isinstance(constraint, StartDateConstraint):
        return {"from": str(constraint.start_date)}
    return {"day_start": str(minutes(constraint.start_time)), "day_end": str(minutes(constraint.end_time))}


def minutes(time: datetime.time) -> int:
    if time.utcoffset():
        sys.exit(f"the time of day {time} is not in UTC")
    return 60 * time.hour + time.minute


def millionths(rate: Decimal | TieredPrices, above: int) -> int:
    if isinstance(rate, TieredPrices):
        rate = next((tier.price for tier in reversed(rate.tiers) if tier.start <= above), rate.base)
    return round(1_000_000 * rate)
