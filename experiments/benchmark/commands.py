"""Complete processes, as users start them: the treebank script, `rntn`, and the Python calls."""

import csv
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from experiments.benchmark.cases import Case
from experiments.benchmark.process_group import run_in_new_process
from experiments.benchmark.timing import (
    format_median_and_range,
    get_peak_megabytes,
    measure_seconds,
)
from experiments.benchmark.tree_comparison import Machine, time_baseline_epoch
from rntn_jax.text import split_sentences
from rntn_jax.trees.forest import Forest

HEADER = ("what", "input", "seconds", "sentences/s", "MB")
_EPOCHS, _BASELINE_EPOCHS = 40, 10
_SINGLE_CORE_PREDICT = "predict, one core"
_METHOD_CALL_PROGRAM = (
    "import csv, sys, rntn_jax; rntn_jax.load().{}(row[0] for row in csv.reader(sys.stdin))"
)


def time_treebank_script(
    data: str | None, treebank: Forest, machine: Machine
) -> Iterator[tuple[Any, ...]]:
    """Yield rows for the paper's ensemble with an empty compilation cache, and for the baseline.

    A GPU has a row for each fold, and the baseline is compared with the faster.
    """
    case, description = Case(), f"10 members, {_EPOCHS} epochs"
    flags = [f"--ensemble={case.ensemble}", f"--epochs={_EPOCHS}"]
    flags += [f"--data={data}"] if data else []
    durations = []
    for fold_flags in [[]] if machine.device_kind == "cpu" else [["--fold=xla"], ["--fold=pallas"]]:
        command = " ".join(["python -m experiments.sst", *fold_flags])
        try:
            seconds, megabytes = _time_treebank_run([*flags, *fold_flags])
        except subprocess.CalledProcessError as error:
            if "--fold=pallas" not in fold_flags:  # the kernels do not compile for every GPU
                raise
            print(f"Skipped {command}: {error.stderr.decode(errors='replace')}", file=sys.stderr)
            continue
        durations.append(seconds)
        yield command, description, round(seconds, 1), "", round(megabytes)
    epoch_seconds = time_baseline_epoch(case, treebank, machine, _BASELINE_EPOCHS)
    baseline_seconds = case.ensemble * _EPOCHS * epoch_seconds
    name = f"PyTorch baseline ({baseline_seconds / min(durations):.1f} times as long)"
    yield name, description, round(baseline_seconds, 1), "", ""


def time_text_interfaces(
    sentences: Sequence[str], reviews: Sequence[str], rounds: int
) -> Iterator[tuple[Any, ...]]:
    """Yield a row for each interface and input. Each run is a new process, and they alternate."""
    single_core = [_SINGLE_CORE_PREDICT] if hasattr(os, "sched_setaffinity") else []
    inputs = [
        ("sentence", sentences[:1], ["predict", "explain", ".predict"]),
        ("sentences", sentences[:1000], ["predict", "summarise", "explain", ".predict"]),
        ("sentences", sentences, ["predict", *single_core, "summarise", "parse", ".predict_table"]),
        ("reviews", reviews, ["predict", "summarise", ".predict_table"]),
    ]
    _time_interface("predict", sentences[:2000])  # fills the compilation cache
    for unit, texts, interfaces in inputs:
        n_sentences = sum(len(split_sentences(text)) for text in texts)
        by_round = [[_time_interface(name, texts) for name in interfaces] for _ in range(rounds)]
        for interface, runs in zip(interfaces, zip(*by_round, strict=True), strict=True):
            durations, megabytes = zip(*runs, strict=True)
            yield (
                f"load(){interface}" if interface.startswith(".") else f"rntn {interface}",
                f"{len(texts):,} {unit}",
                format_median_and_range(durations, ".2f"),
                format_median_and_range([n_sentences / seconds for seconds in durations], ",.0f"),
                round(max(megabytes)),
            )


def _time_treebank_run(flags: Sequence[str]) -> tuple[float, float]:
    """Time `experiments.sst` with no compilation cache."""
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    with tempfile.TemporaryDirectory() as directory:
        arguments = ["-m", "experiments.sst", *flags, f"--out={directory}"]
        return run_in_new_process(partial(_time_python, arguments, environment=environment))


def _time_interface(interface: str, texts: Sequence[str]) -> tuple[float, float]:
    """Time a command or, if `interface` starts with a dot, a method of `Analyser`."""
    with tempfile.TemporaryDirectory() as directory:
        input_path = Path(directory, "in.csv")
        with input_path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(zip(["text", *texts]))
        if interface.startswith("."):
            arguments = ["-X", "utf8", "-c", _METHOD_CALL_PROGRAM.format(interface[1:])]
            return run_in_new_process(_time_python, arguments, input_path)
        command = interface.partition(",")[0]
        suffix = "html" if command in ("explain", "summarise") else "csv"
        flags = [f"--input={input_path}", f"--out={directory}/out.{suffix}"]
        time_command = partial(_time_python, is_single_core=interface == _SINGLE_CORE_PREDICT)
        return run_in_new_process(time_command, ["-m", "rntn_jax", command, *flags])


def _time_python(
    arguments: list[str],
    stdin_path: Path = Path(os.devnull),
    *,
    is_single_core: bool = False,
    environment: dict[str, str] | None = None,
) -> tuple[float, float]:
    """Return the seconds of a Python child process, and the megabytes of the largest child."""
    if is_single_core:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with stdin_path.open("rb") as file:
        run_child = partial(subprocess.run, stdin=file, env=environment, capture_output=True)
        seconds = measure_seconds(partial(run_child, [sys.executable, *arguments], check=True))
    return seconds, get_peak_megabytes(resource.RUSAGE_CHILDREN)
