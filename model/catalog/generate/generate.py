"""Writes ../table from the releases named below and in requirements.txt, and from reviewed.toml.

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
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypedDict

LITELLM = "litellm==1.115.1"
ANTHROPIC_SDK = "anthropic==2.25.0"
CATWALK = "charm.land/catwalk@v0.52.86"
OPENAI_SDK = "github.com/openai/openai-go/v3@v3.111.0"


class Sources(NamedTuple):
    """What each data set calls a provider."""

    genai_prices: str | None
    litellm_pattern: str
    catwalk: str | None


class LiteLLMModel(TypedDict, total=False):
    litellm_provider: str
    mode: str
    max_input_tokens: int
    max_output_tokens: int
    deprecation_date: str


@dataclass
class Model:
    window: int | None = None
    max_output: int | None = None
    retires: str | None = None


PROVIDERS = {
    "anthropic": Sources("anthropic", "anthropic", "anthropic"),
    "azure": Sources("azure", "azure|azure_ai", "azure"),
    "bedrock": Sources("aws", "bedrock|bedrock_converse|bedrock_mantle", "bedrock-united-states"),
    "deepseek": Sources("deepseek", "deepseek", "deepseek"),
    "gemini": Sources("google", "gemini", "gemini"),
    "groq": Sources("groq", "groq", "groq"),
    "mistral": Sources("mistral", "mistral", None),
    "openai": Sources("openai", "openai", "openai"),
    "openrouter": Sources("openrouter", "openrouter", "openrouter"),
    "qwen": Sources(None, "dashscope", "alibaba-singapore"),
    "vertex": Sources("google", "vertex_ai.*", "vertexai"),
    "xai": Sources("x-ai", "xai", "xai"),
}
NOT_FOR_AGENTS = re.compile(
    "audio|realtime|tts|transcribe|live|lyria|omni|robotics|container|computer-use|search|image|ft:"
)
# Of Bedrock's regional names, those with "us." stand for all.
OTHER_REGION = re.compile(r"(eu|apac|au|jp|ca|in|us-gov)\.")
HEADER = "name,window,max_output,retires,successor,from,day_start,day_end,above,input,output,cache_read,cache_write"

HERE = Path(__file__).resolve().parent
TABLE = HERE.parent / "table"
GENAI_PRICES = (HERE / "requirements.txt").read_text().strip()
REVIEWED = tomllib.loads((HERE / "reviewed.toml").read_text())


def pip_install(folder: Path, *arguments: str) -> None:
    options = ["--quiet", "--no-compile", "--no-warn-conflicts", "--target", str(folder)]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *arguments], check=True)


def go_module(name: str, folder: Path) -> zipfile.Path:
    """Returns the module's files. They are fetched even if it needs a newer Go, which fails the command."""
    download = subprocess.run(["go", "mod", "download", "-json", name], cwd=folder, stdout=subprocess.PIPE, check=False)
    result = json.loads(download.stdout)
    if "Zip" not in result:
        sys.exit(result["Error"])
    return zipfile.Path(result["Zip"], name + "/")


def openai_retirements(sdk: zipfile.Path) -> dict[str, str]:
    source = (sdk / "shared/shared.go").read_text()
    found = re.findall(r'shutdown date: ([\d-]{10}).*\n(?:\s*//.*\n)*.* = "(.+)"', source)
    if not found:
        sys.exit(f"found no shutdown date in {OPENAI_SDK}")
    return {name: day for day, name in found if not NOT_FOR_AGENTS.search(name)}


def anthropic_retirements(packages: Path) -> dict[str, str]:
    days: dict[str, str] = runpy.run_path(str(packages / "anthropic/_data/deprecated_models.py"))["DEPRECATED_MODELS"]
    return {
        name: str(datetime.datetime.strptime(re.sub(r"(\d)(st|nd|rd|th)", r"\1", day), "%B %d, %Y").date())
        for name, day in days.items()
    }


def anthropic_names(packages: Path) -> list[str]:
    """The SDK names a new model before the data sets do."""
    return re.findall(r'"(claude-.+)"', (packages / "anthropic/types/model.py").read_text())


def listed_models(provider: str, litellm: dict[str, LiteLLMModel], catwalk: zipfile.Path) -> dict[str, Model]:
    """LiteLLM outranks Catwalk, because it leaves out the part of a window that is kept for the reply."""
    _, pattern, file = PROVIDERS[provider]
    models: dict[str, Model] = {}
    if file:
        for listed in json.loads((catwalk / f"internal/providers/configs/{file}.json").read_text())["models"]:
            models[listed["id"]] = Model(window=listed["context_window"])
    for key, entry in litellm.items():
        if not re.fullmatch(pattern, entry.get("litellm_provider", "")):
            continue
        name = re.sub(rf"^({pattern.removesuffix('.*')})/", "", key)
        # In a cloud, a further slash marks a region or a plan.
        regional = "/" in name and provider in ("azure", "bedrock") or OTHER_REGION.match(name)
        if regional or entry.get("mode") not in ("chat", "responses"):
            continue
        model = models.setdefault(name, Model())
        model.window = entry.get("max_input_tokens") or model.window
        model.max_output = entry.get("max_output_tokens") or model.max_output
        model.retires = entry.get("deprecation_date") or model.retires
    left_out = REVIEWED["left_out"].get(provider, [])
    return {name: model for name, model in models.items() if not NOT_FOR_AGENTS.search(name) and name not in left_out}


def successor(name: str) -> str:
    return next((model for pattern, model in REVIEWED["successors"].items() if re.search(pattern, name)), "")


def model_rows(provider: str, name: str, model: Model) -> list[dict[str, str]]:
    """Returns a row for each price, without the name. The first also has the other facts."""
    import prices  # It needs the package that main installs.

    priced = prices.find_model(PROVIDERS[provider].genai_prices, name)
    first, *rest = (list(prices.rows(priced)) if priced else []) or [{}]
    first["window"] = str(model.window or (priced and priced.context_window) or "")
    first["max_output"] = str(model.max_output or "")
    if model.retires:
        first |= {"retires": model.retires, "successor": successor(name)}
    return [first, *rest]


def write_table(provider: str, models: dict[str, Model]) -> None:
    rows = {name: model_rows(provider, name, model) for name, model in models.items()}
    with (TABLE / f"{provider}.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, HEADER.split(","), lineterminator="\n")
        table.writeheader()
        # Of the rows that fit a name loosely, the first is used, so special rates go last.
        for name in sorted(rows, key=lambda name: (bool(re.search(r"^global\.|:[a-z]", name)), name)):
            alias = re.sub(r"[-@]20\d\d-?\d\d-?\d\d$", "", name)
            if alias == name or rows.get(alias) != rows[name]:
                table.writerows({"name": name} | row for row in rows[name])


def write_notice(packages: Path, catwalk: zipfile.Path) -> None:
    licences = {
        GENAI_PRICES: next(packages.glob("genai_prices-*.dist-info/**/LICENSE")).read_text(),
        LITELLM: next(packages.glob("litellm-*.dist-info/**/LICENSE")).read_text(),
        CATWALK: (catwalk / "LICENSE").read_text(),
    }
    heading = "These tables are generated from the data of the following projects.\n"
    sections = "".join(f"\n== {name}\n\n{text.strip()}\n" for name, text in licences.items())
    (TABLE / "NOTICE").write_text(heading + sections)


def main(packages: Path) -> None:
    pip_install(packages, GENAI_PRICES)
    pip_install(packages, "--no-deps", LITELLM, ANTHROPIC_SDK)
    sys.path.insert(0, str(packages))
    litellm = json.loads((packages / "litellm/model_prices_and_context_window_backup.json").read_text())
    catwalk = go_module(CATWALK, packages)
    announced = {
        "openai": openai_retirements(go_module(OPENAI_SDK, packages)),
        "anthropic": anthropic_retirements(packages),
    }
    for provider in PROVIDERS:
        models = listed_models(provider, litellm, catwalk)
        if provider == "anthropic":
            models = {name: Model() for name in anthropic_names(packages)} | models
        for name, day in (REVIEWED["retired"].get(provider, {}) | announced.get(provider, {})).items():
            models.setdefault(name, Model()).retires = str(day)
        write_table(provider, models)
    write_notice(packages, catwalk)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
