"""Writes ../table from the releases named below and from reviewed.toml.

Run it with `go generate ./model/catalog`. It needs Python 3.11 with pip, and
installs into a temporary folder only.
"""

import csv
import datetime
import json
import re
import runpy
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

GENAI_PRICES = "genai-prices==0.4.0"
LITELLM = "litellm==1.114.2"
ANTHROPIC_SDK = "anthropic==2.25.0"
CATWALK = "charm.land/catwalk@v0.52.86"
OPENAI_SDK = "github.com/openai/openai-go/v3@v3.105.0"

# Each provider's name in genai-prices, its pattern in LiteLLM, and its file in Catwalk.
PROVIDERS = {
    "anthropic": ("anthropic", "anthropic", "anthropic"),
    "azure": ("azure", "azure|azure_ai", "azure"),
    "bedrock": ("aws", "bedrock|bedrock_converse|bedrock_mantle", "bedrock-united-states"),
    "deepseek": ("deepseek", "deepseek", "deepseek"),
    "gemini": ("google", "gemini", "gemini"),
    "groq": ("groq", "groq", "groq"),
    "mistral": ("mistral", "mistral", None),
    "openai": ("openai", "openai", "openai"),
    "openrouter": ("openrouter", "openrouter", "openrouter"),
    "qwen": (None, "dashscope", "alibaba-singapore"),
    "vertex": ("google", "vertex_ai.*", "vertexai"),
    "xai": ("x-ai", "xai", "xai"),
}
NOT_FOR_AGENTS = re.compile("audio|realtime|tts|transcribe|live|lyria|omni|robotics|container|computer-use|search|image|ft:")
# Of Bedrock's regional names, those with "us." stand for all.
OTHER_REGION = re.compile(r"(eu|apac|au|jp|ca|in|us-gov)\.")
HEADER = "name window max_output retires successor from day_start day_end above input output cache_read cache_write".split()
PRICE_FIELDS = ["input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok"]

HERE = Path(__file__).resolve().parent
TABLE = HERE.parent / "table"
REVIEWED = tomllib.loads((HERE / "reviewed.toml").read_text())


def pip_install(folder, *arguments):
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-warn-conflicts", "--target", folder, *arguments], check=True)


def go_module(name, folder):
    """Returns the module's files. They are fetched even if it needs a newer Go, which fails the command."""
    result = json.loads(subprocess.run(["go", "mod", "download", "-json", name], cwd=folder, stdout=subprocess.PIPE).stdout)
    if "Zip" not in result:
        sys.exit(result["Error"])
    return zipfile.Path(result["Zip"], name + "/")


def openai_retirements(sdk):
    source = (sdk / "shared/shared.go").read_text()
    found = re.findall(r'shutdown date: ([\d-]{10}).*\n(?:\s*//.*\n)*.* = "(.+)"', source)
    return {name: day for day, name in found if not NOT_FOR_AGENTS.search(name)}


def anthropic_retirements(packages):
    days = runpy.run_path(packages / "anthropic/_data/deprecated_models.py")["DEPRECATED_MODELS"]
    return {name: datetime.datetime.strptime(re.sub(r"(\d)(st|nd|rd|th)", r"\1", day), "%B %d, %Y").date() for name, day in days.items()}


def limits(provider, litellm, catwalk):
    """Returns each model's window, longest reply and retirement date.

    LiteLLM comes first, because it leaves out the part of a window that is kept for the reply.
    """
    _, pattern, file = PROVIDERS[provider]
    models, left_out = {}, REVIEWED["left_out"].get(provider, [])
    if file:
        for model in json.loads((catwalk / f"internal/providers/configs/{file}.json").read_text())["models"]:
            models[model["id"]] = {"window": model["context_window"]}
    for key, model in litellm.items():
        owner = model.get("litellm_provider", "")
        if not re.fullmatch(pattern, owner) or model.get("mode") not in ("chat", "responses"):
            continue
        name = re.sub(rf"^({pattern.removesuffix('.*')})/", "", key)
        # In a cloud, a further slash marks a region or a plan.
        if "/" in name and provider in ("azure", "bedrock") or OTHER_REGION.match(name):
            continue
        facts = {"window": model.get("max_input_tokens"), "max_output": model.get("max_output_tokens"), "retires": model.get("deprecation_date")}
        models.setdefault(name, {}).update({field: value for field, value in facts.items() if value})
    return {name: facts for name, facts in models.items() if not NOT_FOR_AGENTS.search(name) and name not in left_out}


def price_rows(model):
    """Yields a row for each period and tier. A cache without a price of its own costs what input does."""
    periods = [(p.constraint, p.prices) for p in model.prices] if isinstance(model.prices, list) else [(None, model.prices)]
    for constraint, prices in periods:
        rates = [getattr(prices, field, None) for field in PRICE_FIELDS]
        rates = [(rates[0] or 0) if rate is None else rate for rate in rates]
        when = {"from": getattr(constraint, "start_date", None)}
        if hasattr(constraint, "start_time"):
            when = {"day_start": minutes(constraint.start_time), "day_end": minutes(constraint.end_time)}
        for above in sorted({0} | {tier.start for rate in rates for tier in getattr(rate, "tiers", [])}):
            yield when | {"above": above or None} | dict(zip(HEADER[-4:], (millionths(rate, above) for rate in rates)))


def minutes(time):
    if time.utcoffset():
        sys.exit(f"the time of day {time} is not in UTC")
    return 60 * time.hour + time.minute


def millionths(rate, above):
    reached = [tier.price for tier in getattr(rate, "tiers", []) if tier.start <= above]
    return round(1_000_000 * (reached[-1] if reached else getattr(rate, "base", rate)))


def successor(name):
    return next((model for pattern, model in REVIEWED["successors"].items() if re.search(pattern, name)), None)


def write_table(provider, models, price_lists):
    price_list = next((p for p in price_lists if p.id == PROVIDERS[provider][0]), None)
    written = {}
    with open(TABLE / f"{provider}.csv", "w", newline="") as file:
        table = csv.DictWriter(file, HEADER, lineterminator="\n")
        table.writeheader()
        # Of the rows that fit a name loosely, the first is used, so special rates go last.
        for name in sorted(models, key=lambda name: (bool(re.search(r"^global\.|:[a-z]", name)), name)):
            facts = models[name]
            priced = price_list and price_list.find_model(name, all_providers=price_lists)
            prices = list(price_rows(priced)) if priced else []
            if priced and "window" not in facts:
                facts["window"] = priced.context_window
            if "retires" in facts:
                facts |= {"retires": str(facts["retires"]), "successor": successor(name)}
            written[name] = (facts, prices)
            alias = re.sub(r"[-@]20\d\d-?\d\d-?\d\d$", "", name)
            if alias != name and written.get(alias) == written[name]:
                continue
            table.writerow({"name": name} | facts | (prices[0] if prices else {}))
            table.writerows({"name": name} | price for price in prices[1:])


def write_notice(packages, catwalk):
    licences = {name: next(packages.glob(re.sub("==.*", "", name).replace("-", "_") + "-*.dist-info/**/LICENSE")) for name in (GENAI_PRICES, LITELLM)}
    licences[CATWALK] = catwalk / "LICENSE"
    text = "These tables are generated from the data of the following projects.\n"
    (TABLE / "NOTICE").write_text(text + "".join(f"\n== {name}\n\n{file.read_text().strip()}\n" for name, file in licences.items()))


def main(packages):
    pip_install(packages, GENAI_PRICES)
    pip_install(packages, "--no-deps", LITELLM, ANTHROPIC_SDK)
    sys.path.insert(0, str(packages))
    from genai_prices.data import providers as price_lists

    litellm = json.loads((packages / "litellm/model_prices_and_context_window_backup.json").read_text())
    catwalk = go_module(CATWALK, packages)
    announced = {"openai": openai_retirements(go_module(OPENAI_SDK, packages)), "anthropic": anthropic_retirements(packages)}
    for provider in PROVIDERS:
        models = limits(provider, litellm, catwalk)
        for name, day in (REVIEWED["retired"].get(provider, {}) | announced.get(provider, {})).items():
            models.setdefault(name, {})["retires"] = day
        write_table(provider, models, price_lists)
    write_notice(packages, catwalk)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
