"""Time training, prediction and the commands beside their baselines.

python -m experiments.benchmark [--quick]
python -m experiments.benchmark --only=trees,whole_run,raw_text,text_peers,kernels,profile
"""

import json
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from absl import flags

from experiments.benchmark import cases, tree_comparison
from experiments.benchmark.process_group import run_in_new_process
from experiments.common import script
from experiments.datasets.sst import Treebank, load_treebank
from rntn_jax.files.atomic import write_text

_DEFAULT_PARTS = ("trees", "whole_run", "raw_text", "text_peers")
_CUDA_PARTS = ("kernels", "profile")  # which run only if --only names them
_ROUNDS = flags.DEFINE_integer("rounds", 5, "The timed passes of each system.", lower_bound=1)
_QUICK = flags.DEFINE_bool(
    "quick",
    False,
    "Only the main cases on trees. Given local data, it needs few libraries beyond JAX, Optax "
    "and PyTorch.",
)


def main() -> None:
    parts = script.get_selected_parts(_DEFAULT_PARTS + _CUDA_PARTS)
    if _QUICK.value:
        parts = ["trees"]
    elif not flags.FLAGS.only:
        parts = list(_DEFAULT_PARTS)
    output_directory = script.resolve_output_directory("benchmark", ["results.json"])
    treebank = load_treebank(script.DATA.value, script.ENCODING.value)
    packages = ["jax"] if set(parts) <= set(_CUDA_PARTS) else ["jax", "torch"]
    versions = {name: version(name) for name in packages}
    machine = tree_comparison.measure_machine()
    print(
        f"{machine.n_devices} × {machine.device_kind}; large matrix products run at "
        f"{machine.operations_per_second / 1e9:.0f} GFLOP/s; {versions}; "
        f"{'synthetic' if treebank.is_synthetic else 'real'} data."
    )
    results: dict[str, Any] = {"synthetic": treebank.is_synthetic} | versions | machine._asdict()
    for part in parts:
        results[part] = _print_table(*_measure_part(part, treebank, machine, output_directory))
        write_text(output_directory / "results.json", json.dumps(results, indent=2) + "\n")
    print(f"\nWrote {output_directory}")


def _measure_part(
    part: str, treebank: Treebank, machine: tree_comparison.Machine, output_directory: Path
) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
    """Return the header and the rows of one part's table."""
    trees, rounds = treebank.train, _ROUNDS.value
    if part == "trees":
        if machine.device_kind == "cpu":
            selected_cases = cases.QUICK_CASES if _QUICK.value else cases.ALL_CASES
        else:
            selected_cases = cases.GPU_CASES[:2] if _QUICK.value else cases.GPU_CASES
        rows = tree_comparison.compare_cases(selected_cases, trees, machine, rounds)
        return tree_comparison.HEADER, rows
    # These import more libraries than --quick may.
    from experiments.benchmark import commands, kernels, speed_accuracy, step_profile, texts

    if part == "kernels":
        fold_cases = cases.Case(fold="pallas"), cases.Case(fold="xla")
        rows = (run_in_new_process(kernels.count_kernels, case, trees) for case in fold_cases)
        return kernels.HEADER, rows
    if part == "profile":
        case = cases.Case(fold="pallas")
        profile = run_in_new_process(step_profile.profile_step, case, trees, rounds)
        return step_profile.HEADER, profile
    if part == "whole_run":
        return commands.HEADER, commands.time_treebank_script(script.DATA.value, trees, machine)
    sentences, reviews, test_sets = texts.load_benchmark_texts(treebank)
    if part == "raw_text":
        return commands.HEADER, commands.time_text_interfaces(sentences, reviews, rounds)
    rows = speed_accuracy.compare_systems(sentences, test_sets, rounds, output_directory)
    return speed_accuracy.HEADER, rows


def _print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    """Print a Markdown table, each row as soon as it is measured, and return its records."""

    def print_row(cells: Sequence[Any]) -> None:
        title, *values = map(str, cells)
        padded = (value.rjust(len(name)) for value, name in zip(values, header[1:], strict=True))
        print(f"| {title:<54} | {' | '.join(padded)} |", flush=True)

    print()
    print_row(header)
    print_row(["---"] * len(header))
    records = []
    for row in rows:
        print_row(row)
        records.append(dict(zip(header, row, strict=True)))
    return records


if __name__ == "__main__":
    script.run_script(main, has_parts=True, extra="benchmark")
