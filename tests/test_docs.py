"""The README and the docs agree with the code: examples, links, defaults and limits."""

import dataclasses
import inspect
import pkgutil
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from support import ROOT, run_module

import rntn_jax
from rntn_jax import cli
from rntn_jax.cli.arguments import build_argument_parser
from rntn_jax.tuning.options import resolve_tuning_options

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
LINKING_PAGES = [*PAGES, ROOT / "CHANGELOG.md", *sorted((ROOT / "third_party").glob("*.md"))]

# For each page: a quotation with {} in place of a number, and the constant that it documents.
DOCUMENTED_CONSTANTS = {
    "command-line.md": {
        "a pipe's first {} rows": "cli.inputs:_PIPE_LOOKAHEAD_ROWS",
        "n / (n + {} +": "tuning.weight_interpolation:_MIN_PSEUDO_COUNT",
        "+ {} s²)": "tuning.weight_interpolation:_SKILL_PSEUDO_COUNT",
        "gains at most {} words": "tuning.pii_filter:MAX_NEW_WORDS",
        "words over {} characters": "tuning.pii_filter:_MAX_WORD_LENGTH",
        "A text of over {} words": "tuning.training_data:_MAX_WORDS_PER_TEXT",
        "up to {} ratings": "labels.label_set:_MAX_RATINGS",
    },
    "input-files.md": {
        "the first {} lines": "files.tables:_HEAD_LINES",
        "the first {} JSON records": "files.tables:_SAMPLE_RECORDS",
        "or a line | {} characters": "files.decoding:MAX_TEXT_CHARACTERS",
        "as JSON | {} characters": "files.json_records:MAX_JSON_CHARACTERS",
        "above a header | {} |": "files.header_detection:MAX_TITLE_ROWS",
        "A workbook, uncompressed | {} |": "files.workbooks:MAX_WORKBOOK_BYTES",
        "A bracketed tree | {} words": "trees.brackets:MAX_TREE_WORDS",
        "| Classes | {} |": "trees.brackets:MAX_CLASSES",
    },
    "model-card.md": {
        "(past the first {})": "inference.language_filter:_MAX_KNOWN_WORD_RANK",
        "Common words are the first {}": "inference.language_filter:_N_COMMON_WORDS",
        "{} times as probable": "inference.language_filter:_MIN_ODDS",
    },
    "model-file.md": {
        "`format_version` | {}": "files.model_file:FORMAT_VERSION",
        "metadata is limited to {}": "files.model_file:_MAX_HEADER_BYTES",
    },
    "python.md": {"The newest {} are kept": "runtime.compilation_cache:_MAX_CACHE_BYTES"},
    "summaries.md": {
        "by default, and at most {}": "summaries.pipeline:_MAX_TOPICS",
        "{} most frequent values": "summaries.groups:_MAX_GROUPS",
        "at most {} texts": "summaries.sampling:_MAX_TEXTS",
        "texts or {} words": "summaries.sampling:_MAX_WORDS",
        "at least {} likely": "labels.opinion_spans:_OPINION_THRESHOLD",
    },
    "text-to-trees.md": {
        "has more than {} words": "text:MAX_SENTENCE_WORDS",
        "less than {} probability": "views.node_annotations:_MIN_CONFIDENCE",
    },
    "treebank.md": {"accumulator starts at {}": "training.optimizers:INITIAL_ACCUMULATOR"},
}


def extract_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def extract_commands(page, prefixes):
    lines = "".join(extract_code_blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith(prefixes)]


def read_prose(page):
    """Return the text of `page` without its code blocks."""
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def read_unwrapped_prose(page_name):
    return " ".join(read_prose(DOCS / page_name).split())


def extract_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def extract_number(page_name, quotation):
    """Return the number at the {} of `quotation`, in base units. It must match exactly once."""
    multipliers = {"": 1, "%": 0.01, " MB": 10**6, " MiB": 2**20, " GiB": 2**30}
    number_pattern = r"(\d+(?:[,.]\d+)*(?:e-\d+)?)(%| MB| MiB| GiB)?"
    pattern = number_pattern.join(map(re.escape, quotation.split("{}")))
    ((digits, unit),) = re.findall(pattern, read_unwrapped_prose(page_name))
    return pytest.approx(float(digits.replace(",", "")) * multipliers[unit], rel=1e-12, abs=0)


def parse_setting(name, text):
    literals = {"yes": True, "no": False, "the same": None}
    return literals[text] if text in literals else rntn_jax.Config.parse_value(name, text)


def get_parameter_default(fn, name):
    return inspect.signature(fn).parameters[name].default


def collect_public_callables():
    """Map each public function, class and method's qualified name to the object."""
    callables = {}
    for name in rntn_jax.__all__:
        if callable(public_object := getattr(rntn_jax, name)):
            callables[name] = public_object
        if inspect.isclass(public_object):
            for method_name, method in inspect.getmembers(public_object, callable):
                module_name = getattr(method, "__module__", None) or ""
                if not method_name.startswith("_") and module_name.startswith("rntn_jax"):
                    callables[f"{name}.{method_name}"] = method
    return callables


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(extract_code_blocks(page, "python")), {"__name__": "example"})
    for command in extract_commands(page, ("rntn ", "printf ")):
        if "--composition=cell" in command:  # covered by a separate test
            continue
        if command.startswith("rntn "):
            cli.main(shlex.split(command, comments=True)[1:])
        else:
            subprocess.run(command, shell=True, check=True)


@pytest.mark.parametrize("page", LINKING_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_link_targets_and_anchors_exist(page):
    broken_links = []
    for link in re.findall(r"\]\(([^:)]+)\)", read_prose(page)):
        relative_path, _, anchor = link.partition("#")
        target = Path(page.parent, relative_path or page.name)
        if not target.exists() or (anchor and anchor not in extract_anchors(target)):
            broken_links.append(link)
    assert broken_links == []


def test_web_service_returns_predictions_and_rejects_invalid_input():
    code_blocks = extract_code_blocks(DOCS / "python.md", "python")
    (code,) = (block for block in code_blocks if "flask" in block)
    exec(code, namespace := {"__name__": "service"})
    client = namespace["app"].test_client()
    predictions = client.post("/sentiment", json=["Superb.", None]).json
    assert [prediction["polarity"] for prediction in predictions] == ["positive", None]
    assert client.post("/sentiment", json={"text": "Superb."}).status_code == 400


def test_custom_composition_commands_train_and_predict(tmp_path):
    page = DOCS / "own-composition.md"
    (tmp_path / "cell.py").write_text(extract_code_blocks(page, "python")[0])
    train_command, predict_command = map(shlex.split, extract_commands(page, ("python", "rntn")))
    assert run_module(*train_command[2:], cwd=tmp_path).returncode == 0
    assert "cell:build_mixture" in (tmp_path / "runs/mixture/report.html").read_text("utf-8")
    output = run_module("rntn_jax", *predict_command[1:], cwd=tmp_path).stdout
    assert output.split("\n")[1].split()[1] == "negative"


def test_reference_lists_exactly_the_public_names():
    name_cells = re.findall(r"^\| (`.*?) \|", read_prose(DOCS / "reference.md"), re.M)
    documented_names = set(re.findall(r"`(\w+)[(`]", " ".join(name_cells)))
    public_names = {
        name for name in rntn_jax.__all__ if not inspect.ismodule(getattr(rntn_jax, name))
    }
    assert documented_names == public_names | {"text", "views", "__version__"}


def test_public_docstrings_mention_every_parameter():
    undocumented_parameters = {}
    for name, public_object in collect_public_callables().items():
        docstring = inspect.getdoc(public_object) or ""
        if inspect.isclass(public_object):
            if issubclass(public_object, Exception):  # whose built-in constructor has no signature
                continue
            # A class's generated docstring is its signature, which would mention every parameter.
            docstring = "" if docstring.startswith(f"{name}(") else docstring
            docstring += public_object.__init__.__doc__ or ""
        missing_names = [
            parameter
            for parameter in inspect.signature(public_object).parameters
            if parameter != "self" and not re.search(rf"\b{parameter}\b", docstring)
        ]
        if missing_names:
            undocumented_parameters[name] = missing_names
    assert undocumented_parameters == {}


def test_scripts_accept_the_documented_flags():
    flags_by_module = {}
    for page in PAGES:
        for command in extract_commands(page, "python -m experiments"):
            module, *flags = shlex.split(command, comments=True)[2:]
            flags_by_module.setdefault(module, []).extend(flags)
    assert "experiments.sst" in flags_by_module
    for module, flags in flags_by_module.items():
        assert run_module(module, *flags, "--only_check_args").returncode == 0, module


def test_documented_train_defaults_match_the_code():
    base_model = rntn_jax.load().model
    prose = read_unwrapped_prose("command-line.md")

    recipe, flags = re.search(r"defaults are those of the `(\w+)` recipe, (.*?);", prose).groups()
    overrides = {
        name: base_model.config[name] for name in ("composition", "rank", "dim", "ensemble")
    }
    for name, value in re.findall(r"`--(\w+)=?(.*?)`", flags):
        overrides[name] = parse_setting(name, value or "yes")
    options = resolve_tuning_options(base_model, False, 0.5, {})
    assert options.config == rntn_jax.RECIPES[recipe].replace(**overrides)

    n_members, recipe = re.search(r"trains (\d+) new members with the `(\w+)`", prose).groups()
    options = resolve_tuning_options(base_model, True, 0.5, {})
    assert options.config == rntn_jax.RECIPES[recipe].replace(ensemble=int(n_members))


def test_documented_recipes_match_the_code():
    table = re.search(r"^\| Setting \|.*?\n\n", read_prose(DOCS / "treebank.md"), re.M | re.S)[0]
    header, _, *rows = (
        line.replace("`", "").split("|")[1:-2] for line in table.strip().split("\n")
    )
    documented_recipes = {cell.strip(): {} for cell in header[1:]}
    for name_cell, *value_cells in rows:
        names = name_cell.strip().split(", ")
        for settings, cell in zip(documented_recipes.values(), value_cells, strict=True):
            for name, value in zip(names, cell.strip().split(", "), strict=True):
                settings[name] = parse_setting(name, value)
    assert documented_recipes == {
        name: dataclasses.asdict(config) for name, config in rntn_jax.RECIPES.items()
    }


def test_documented_flag_defaults_match_the_command_line_and_the_api():
    parse_args = build_argument_parser().parse_args

    expected_fraction = extract_number("command-line.md", "{} of each class (`--validation_share`)")
    assert parse_args(["train", "--out=model.safetensors"]).validation_share == expected_fraction
    for fn in rntn_jax.fit, rntn_jax.fit_trees, rntn_jax.TreeClassifier:
        assert get_parameter_default(fn, "validation_share") == expected_fraction

    expected_count = extract_number("summaries.md", "topics to extract; {} by default")
    assert parse_args(["summarise"]).n_topics == expected_count
    assert get_parameter_default(rntn_jax.Analyser.summarise, "n_topics") == expected_count


@pytest.mark.parametrize(
    ("page_name", "quotation", "constant_path"),
    [(page, *item) for page, items in DOCUMENTED_CONSTANTS.items() for item in items.items()],
)
def test_documented_limit_matches_the_code(page_name, quotation, constant_path):
    assert pkgutil.resolve_name(f"rntn_jax.{constant_path}") == extract_number(page_name, quotation)
