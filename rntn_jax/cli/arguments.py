"""The argument parser: subcommands, flags and help texts."""

from argparse import ArgumentParser, BooleanOptionalAction
from dataclasses import fields
from functools import partial
from pathlib import Path

from rntn_jax import __version__
from rntn_jax.cli import commands
from rntn_jax.cli.prediction_writers import TEXT_WRITERS, TYPED_WRITERS
from rntn_jax.files.format_detection import FORMATS
from rntn_jax.training.config import Config

# Each subcommand's function, its description, and the type of file that its --out is.
_SUBCOMMANDS = {
    "predict": (commands.run_predict, "Predict each text's class and probabilities.", "file"),
    "summarise": (commands.run_summarise, "Summarise sentiment by topic.", ".html or .json file"),
    "explain": (commands.run_explain, "Render each text as a coloured tree.", ".html or .svg file"),
    "parse": (commands.run_parse, "Print each sentence as an unlabelled tree.", "file"),
    "evaluate": (commands.run_evaluate, "Evaluate a model on labelled data.", "JSON file"),
    "train": (commands.run_train, "Train a model on labelled data.", "model file"),
}


def build_argument_parser() -> ArgumentParser:
    """Return the parser for `rntn`. It sets `run_command` to the subcommand's function."""
    description = "Predict the sentiment of every phrase of a text with a recursive neural network."
    root_parser = ArgumentParser(prog="rntn", description=description)
    root_parser.add_argument("--version", action="version", version=f"rntn-jax {__version__}")
    subparsers = root_parser.add_subparsers(dest="command", required=True)
    for name, (run_command, summary, output_type) in _SUBCOMMANDS.items():
        parser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        parser.set_defaults(run_command=run_command, files=[], input=[], texts=[])
        _add_input_arguments(parser, takes_files=name in ("summarise", "evaluate", "train"))
        _add_common_arguments(parser, output_type, is_training=name == "train")
    _add_subcommand_arguments(subparsers.choices)
    _add_training_arguments(subparsers.choices["train"])
    return root_parser


def _add_input_arguments(parser: ArgumentParser, takes_files: bool) -> None:
    add_argument = parser.add_argument_group("input (default: standard input)").add_argument
    if takes_files:
        add_argument("files", nargs="*", type=_parse_path, metavar="FILE", help="same as --input")
    else:
        add_argument("texts", nargs="*", metavar="TEXT", help="texts, each in quotes")
    input_help = "tables, files with one text per line, or directories with one text per file"
    add_argument(
        "--input", type=_parse_path, nargs="+", action="extend", metavar="FILE", help=input_help
    )
    add_argument("--trees", action="store_true", help="read the input as bracketed trees")
    format_help = "document reads each file as one text (default: detect from suffix or content)"
    add_argument("--input_format", choices=FORMATS, help=format_help)
    add_argument("--no_header", action="store_true", help="specify columns by position, from 1")
    text_column_help = "the text column; repeat the flag to join several columns"
    add_argument("--text_column", action="append", metavar="NAME", help=text_column_help)
    add_argument("--label_column", metavar="NAME", help="the label column")
    add_argument("--id_column", metavar="NAME", help="the id column")
    add_argument("--encoding", default="utf-8", help="the text encoding (default: %(default)s)")


def _add_common_arguments(parser: ArgumentParser, output_type: str, is_training: bool) -> None:
    add_argument = parser.add_argument
    add_argument("--model", type=_parse_path, help="a model file (default: the bundled model)")
    if not is_training:  # `train` has --composition among its settings
        composition_help = "the custom composition that --model was trained with, if any"
        add_argument("--composition", metavar="MODULE:FUNCTION", help=composition_help)
    add_argument("--out", type=_parse_path, help=f"the output {output_type}", required=is_training)
    add_argument("--overwrite", action="store_true", help="replace --out if it exists")


def _add_subcommand_arguments(parsers: dict[str, ArgumentParser]) -> None:
    add_argument = parsers["predict"].add_argument
    format_help = "the output format (default: from the suffix of --out, or table)"
    add_argument("--format", choices=[*TEXT_WRITERS, *TYPED_WRITERS], help=format_help)
    add_argument("--sentences", action="store_true", help="also output every sentence")
    add_argument("--phrases", action="store_true", help="also output every phrase and word")

    add_argument = parsers["summarise"].add_argument
    add_argument("--by", metavar="COLUMN", help="group by this column, or by month if it has dates")
    add_argument("--topics", type=_parse_names, metavar="A,B,...", help="custom topics")
    n_topics_help = "the number of topics to extract (default: %(default)s)"
    add_argument("--n_topics", type=int, default=20, metavar="N", help=n_topics_help)

    add_argument = parsers["evaluate"].add_argument
    scale_help = "the labels, ordered from most negative to most positive"
    add_argument("--scale", type=_parse_names, metavar="A,B,...", help=scale_help)

    language_help = "disable the language filter, and predict for texts in any language"
    for name in "predict", "summarise", "explain", "evaluate":
        parsers[name].add_argument("--any_language", action="store_true", help=language_help)


def _add_training_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--from_scratch", action="store_true", help="start from random weights")
    validation_help = "the fraction of texts to hold out for validation (default: %(default)s)"
    parser.add_argument("--validation_share", type=float, default=0.15, help=validation_help)
    parser.add_argument("--classes", type=_parse_names, help="with --trees: the names of 0,1,...")
    group = parser.add_argument_group("settings (default: the recipe's values)")
    for setting in fields(Config):
        flag, help_text = f"--{setting.name}", setting.metadata["help"]
        if setting.type is bool:
            group.add_argument(flag, action=BooleanOptionalAction, help=help_text)
        else:
            parse_value = partial(Config.parse_value, setting.name)
            group.add_argument(flag, type=parse_value, metavar="X", help=help_text)


def _parse_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _parse_path(text: str) -> Path:
    return Path(text).expanduser()  # shells do not expand the ~ in --out=~/file
