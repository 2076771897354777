"""The subcommands. Each imports its heavier dependencies lazily, to keep startup fast.

Every `run_*` function takes the parsed command line, `args`, and raises `InputError` for invalid
flags or input.
"""

import contextlib
import itertools
import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import TextIO

from rntn_jax import views
from rntn_jax.api.analyser import Analyser, load
from rntn_jax.cli import inputs
from rntn_jax.cli import prediction_writers as writers
from rntn_jax.errors import InputError
from rntn_jax.files.atomic import check_output, write_atomically, write_text
from rntn_jax.files.column_names import format_column_names, match_columns
from rntn_jax.files.rows import Row
from rntn_jax.files.type_inference import format_cell
from rntn_jax.runtime.dynamic_import import import_object
from rntn_jax.training.config import Config
from rntn_jax.trees.brackets import format_trees

_FORMAT_BY_SUFFIX = {
    ".csv": "csv", ".xlsx": "xlsx", ".parquet": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl",
    ".txt": "table",
}  # fmt: skip
_HTML_SUFFIXES = ".html", ".htm"


def run_predict(args: Namespace) -> None:
    """Write a prediction for each input text to `args.out` or standard output."""
    suffix = args.out.suffix.lower() if args.out else ".txt"
    if not (format := args.format or _FORMAT_BY_SUFFIX.get(suffix)):
        raise InputError(f"End --out with {' or '.join(_FORMAT_BY_SUFFIX)}, or set --format.")
    if (is_typed := format in writers.TYPED_WRITERS) and args.out is None:
        raise InputError(f"--format={format} requires an output file. Specify one with --out.")
    analyser = _load_analyser(args)
    source = inputs.prescan_input(args, format not in ("table", "trees"), infer_types=is_typed)
    with_sentences = args.sentences or args.phrases or format == "trees"
    results = _stream_predictions(analyser, source, args, with_sentences)
    # Compute the first result early, so that an error in a short input is raised before any output.
    results = itertools.chain(list(itertools.islice(results, 1)), results)
    layout = writers.OutputLayout(
        analyser.model.labels, args.sentences, args.phrases, source.id_type, source.other_columns
    )
    if is_typed:
        with write_atomically(args.out) as temporary_path:
            rows = writers.flatten_results(results, layout)
            writers.TYPED_WRITERS[format](temporary_path, layout.column_types, rows)
    else:
        with _open_output(args.out) as output:
            writers.TEXT_WRITERS[format](output, results, layout)


def run_summarise(args: Namespace) -> None:
    """Print a summary of the input texts, and write it to `args.out` if that is set."""
    _check_output_suffix(args.out, *_HTML_SUFFIXES, ".json")
    if args.trees:
        raise InputError("summarise reads texts, not --trees.")
    analyser = _load_analyser(args)
    source = inputs.prescan_input(args, keep_others=args.by is not None)
    is_grouped = bool(args.by) and source.n_rows != 0  # an empty input has no known columns
    text_rows, id_rows, *group_rows = itertools.tee(source.rows, 3 if is_grouped else 2)
    summary = analyser.summarise(
        _track_progress((row.text for row in text_rows), source.n_rows),
        ids=(row.id for row in id_rows),
        by=_read_groups(group_rows[0], args.by, list(source.other_columns)) if is_grouped else None,
        topics=args.topics,
        n_topics=args.n_topics,
    )
    summary = replace(summary, source=_format_source_name(args.files + args.input), by=args.by)
    if args.out is not None:
        is_html = args.out.suffix.lower() in _HTML_SUFFIXES
        write_text(args.out, summary.to_html() if is_html else _format_json(summary.to_dict()))
        print(f"Wrote {args.out}", file=sys.stderr)
    _print_renderables(views.render_summary_table(summary))


def run_explain(args: Namespace) -> None:
    """Render each input text's trees to `args.out`, or to the terminal if that is None."""
    _check_output_suffix(args.out, *_HTML_SUFFIXES, ".svg")
    analyser = _load_analyser(args)
    results = _stream_predictions(analyser, inputs.prescan_input(args), args)
    show_ids = len(args.texts) != 1  # a single positional text needs no id
    if args.out is None:
        for row, prediction in results:
            _print_renderables(views.render_terminal(prediction, row.id if show_ids else None), "")
        return
    results = list(results)
    render = views.render_html if args.out.suffix.lower() in _HTML_SUFFIXES else views.render_svg
    ids = [row.id for row, _ in results] if show_ids else None
    write_text(args.out, render([prediction for _, prediction in results], ids))
    print(f"Wrote {args.out}", file=sys.stderr)


def run_parse(args: Namespace) -> None:
    """Write each input sentence as a bracketed tree to `args.out` or standard output."""
    source = inputs.prescan_input(args)
    if args.trees:
        forests = (tree for _, tree in _track_progress(inputs.read_trees(args), source.n_rows))
    else:
        texts = (row.text for row in _track_progress(source.rows, source.n_rows))
        forests = (corpus.forest for corpus in _load_analyser(args).parse(texts))
    with _open_output(args.out) as output:
        for forest in forests:
            output.writelines(views.sanitise_text(line) + "\n" for line in format_trees(forest))


def run_evaluate(args: Namespace) -> None:
    """Print a model's metrics on labelled input, and write them to `args.out` if that is set."""
    from rntn_jax.api.evaluation import evaluate, evaluate_trees
    from rntn_jax.cli.evaluation_report import render_evaluation, serialise_evaluation

    analyser = _load_analyser(args)
    if args.trees:
        with inputs.load_labelled_trees(args) as forest:
            evaluations = evaluate_trees(analyser.model, forest, args.scale)
    else:
        with inputs.load_labelled_texts(args) as (texts, labels):
            tracked_texts = _track_progress(texts, len(texts))
            evaluations = {"texts": evaluate(analyser, tracked_texts, labels, args.scale)}
    if args.out is not None:
        metrics = {unit: serialise_evaluation(result) for unit, result in evaluations.items()}
        write_text(args.out, _format_json(metrics))
    _print_renderables(*itertools.starmap(render_evaluation, evaluations.items()))


def run_train(args: Namespace) -> None:
    """Train a model on labelled input, save it to `args.out`, and print its metrics."""
    from rntn_jax.api.fitting import fit, fit_trees
    from rntn_jax.cli.evaluation_report import format_training_report

    if args.classes and not args.trees:
        raise InputError("--classes requires --trees. A table's labels are its class names.")
    names = ["from_scratch", "validation_share", *(setting.name for setting in fields(Config))]
    options = {name: vars(args)[name] for name in names if vars(args)[name] is not None}
    options |= {"progress": True, "checkpoint_folder": args.out.parent}
    if ":" not in options.get("composition", ""):  # not MODULE:FUNCTION, so it is built in
        options["base"] = load(args.model)
    elif args.from_scratch:
        options |= {"base": load(args.model), "composition": import_object(args.composition)}
    else:
        options["base"] = load(args.model, import_object(options.pop("composition")))
    if args.trees:
        with inputs.load_labelled_trees(args) as forest:
            fit_result = fit_trees(forest, args.classes, **options)
    else:
        with inputs.load_labelled_texts(args) as (texts, labels):
            fit_result = fit(_track_progress(texts, len(texts)), labels, **options)
    check_output(args.out, overwrite=args.overwrite)  # a concurrent run may have created it
    fit_result.analyser.save(args.out)
    fit_result.training_result.discard_checkpoint()
    print(*format_training_report(fit_result), f"Wrote {args.out}", sep="\n")


def _load_analyser(args: Namespace) -> Analyser:
    composition = None if args.composition is None else import_object(args.composition)
    return load(args.model, composition, any_language=vars(args).get("any_language", False))


def _stream_predictions(
    analyser: Analyser, source: inputs.PrescannedInput, args: Namespace, with_sentences: bool = True
) -> writers.Results:
    if args.trees:
        row_pairs, tree_pairs = itertools.tee(inputs.read_trees(args))
        rows: Iterable[Row] = (row for row, _ in row_pairs)
        predictions = analyser.stream_trees(tree for _, tree in tree_pairs)
    else:
        rows, text_rows = itertools.tee(source.rows)
        predictions = analyser.stream((row.text for row in text_rows), sentences=with_sentences)
    return _track_progress(zip(rows, predictions, strict=True), source.n_rows)


def _read_groups(rows: Iterable[Row], name: str, columns: list[str]) -> Iterator[str]:
    """Return each row's value in the column `name`, matched exactly or else after normalisation."""
    if not (indices := match_columns(columns, name, tiers=())):
        names = format_column_names(columns) or "there are none"
        raise InputError(f"--by is {name!r}, expected a column other than text and id: {names}.")
    return (format_cell(row.other_cells.get(columns[indices[0]])) for row in rows)


def _format_source_name(paths: list[Path]) -> str | None:
    """List the file names of `paths`, without directories because the report may be shared."""
    names = [path.name for path in paths if path.name not in ("", "-")]
    return (", ".join(names) if len(names) <= 3 else f"{len(names):,} files") or None


def _check_output_suffix(path: Path | None, *suffixes: str) -> None:
    if path is not None and path.suffix.lower() not in suffixes:
        raise InputError(f"--out must end in {suffixes[0]} or {suffixes[-1]}, and {path} does not.")


def _print_renderables(*renderables: object) -> None:
    from rich.console import Console

    Console().print(*renderables)


def _format_json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"


def _track_progress[Item](items: Iterable[Item], total: int | None) -> Iterator[Item]:
    is_short = total is not None and total < 20  # the run time is then mostly compilation
    if is_short or not sys.stderr.isatty():
        return iter(items)
    from tqdm import tqdm

    return iter(tqdm(items, total=total, unit=" texts", delay=2, leave=False))


@contextlib.contextmanager
def _open_output(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        yield sys.stdout
        return
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        yield file
