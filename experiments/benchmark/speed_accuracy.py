"""Accuracy against speed on raw text, beside VADER and DistilBERT."""

import contextlib
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.benchmark import text_baselines
from experiments.benchmark.process_group import ProcessGroup, run_in_new_process
from experiments.benchmark.texts import BinaryTestSet
from experiments.benchmark.timing import format_median_and_range, measure_seconds
from experiments.reports.blocks import render_plot

HEADER = ("system", "sentences/s", "ours is faster by", "accuracy")
_RNTN, _DISTILBERT = "rntn-jax", "DistilBERT, int8"
_DISTILBERT_STRIDE = 20  # it is timed on one sentence in this many


def compare_systems(
    sentences: Sequence[str],
    test_sets: Mapping[str, BinaryTestSet],
    rounds: int,
    output_directory: Path,
) -> Iterator[tuple[Any, ...]]:
    """Yield a row under `HEADER` for each system, and save the figure in `output_directory`.

    The systems alternate, and each of the `rounds` times them on different `sentences`.
    """
    n_cores = os.process_cpu_count() or 1
    model_path = run_in_new_process(text_baselines.get_int8_distilbert_path)
    systems: dict[str, tuple[Callable[[], object], int]] = {
        _RNTN: (text_baselines.build_rntn_scorer, 1),
        "VADER": (text_baselines.build_vader_scorer, n_cores),
        _DISTILBERT: (partial(text_baselines.build_distilbert_scorer, model_path), n_cores),
    }
    rates: dict[str, list[float]] = {name: [] for name in systems}
    with contextlib.ExitStack() as stack:
        groups = {
            name: stack.enter_context(contextlib.closing(ProcessGroup(build_scorer, size)))
            for name, (build_scorer, size) in systems.items()
        }
        for round_index in range(rounds + 1):
            for name, group in groups.items():
                stride = _DISTILBERT_STRIDE if name == _DISTILBERT else 1
                texts = sentences[round_index :: rounds + 1][::stride]
                seconds = measure_seconds(_score_texts, group, texts)
                if round_index > 0:  # the first round is a warm-up
                    rates[name].append(len(texts) / seconds)
        accuracy = {
            test_name: {
                name: 100 * np.mean((_score_texts(group, texts) > 0) == is_positive)
                for name, group in groups.items()
            }
            for test_name, (texts, is_positive) in test_sets.items()
        }
    medians = {name: median(system_rates) for name, system_rates in rates.items()}
    title = "Accuracy against speed"
    figure = render_plot("speed", title, _draw_systems, rates=medians, accuracy=accuracy)
    figure.save(output_directory)
    for name, system_rates in rates.items():
        ratios = format_median_and_range(np.divide(rates[_RNTN], system_rates).tolist())
        scores = "; ".join(f"{test} {by_system[name]:.1f}" for test, by_system in accuracy.items())
        yield name, format_median_and_range(system_rates, ",.0f"), ratios, scores


def _score_texts(group: ProcessGroup, texts: Sequence[str]) -> np.ndarray:
    scores, n_shards = np.empty(len(texts)), len(group)
    shards = [texts[i::n_shards] for i in range(n_shards)]
    for i, shard_scores in enumerate(group.call_all(operator.call, shards)):
        scores[i::n_shards] = shard_scores
    return scores


def _draw_systems(
    figure: Figure, rates: Mapping[str, float], accuracy: Mapping[str, Mapping[str, float]]
) -> None:
    (panels,) = figure.subplots(1, len(accuracy), sharey=True, squeeze=False)
    for axes, (test, scores) in zip(panels, accuracy.items(), strict=True):
        for name, rate in rates.items():
            axes.plot(rate, scores[name], "o", markersize=9)
            label_style = {"xytext": (0, 9), "textcoords": "offset points", "ha": "center"}
            axes.annotate(name, (rate, scores[name]), **label_style)
        axes.set(title=test, xscale="log", xlabel="Sentences a second")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.margins(0.25, 0.15)
    panels[0].set_ylabel("Positive or negative, accuracy (%)")
