"""Training and prediction on trees, beside the PyTorch baseline."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean, median
from typing import Any, Literal, NamedTuple

from experiments.benchmark.cases import Case, InitialState, build_forest
from experiments.benchmark.process_group import ProcessGroup, run_in_new_process
from experiments.benchmark.timing import (
    format_median_and_range,
    get_peak_megabytes,
    measure_seconds,
)
from rntn_jax.errors import InputError
from rntn_jax.trees.forest import Forest

HEADER = (
    "case", "trees", "train s", "peer train s", "train ratio", "predict s", "peer predict s",
    "predict ratio", "of peak", "compile s", "MB", "peer MB",
)  # fmt: skip


class Machine(NamedTuple):
    device_kind: str
    n_devices: int
    operations_per_second: float


class BaselineProcesses:
    """The PyTorch baseline in each form that may be the fastest on `machine`.

    A CPU runs one member in each process, on one thread or on its fraction of the cores. A GPU runs
    all members in one process.
    """

    def __init__(self, case: Case, forest: Forest, state: InitialState, machine: Machine) -> None:
        if machine.device_kind != "cpu":
            self._members_per_process = case.ensemble
            self._groups = [ProcessGroup(partial(_build_gpu_baseline, case, forest, state), 1)]
            return
        self._members_per_process = 1
        n_processes = min(os.process_cpu_count() or 1, case.ensemble)
        self._groups = [
            ProcessGroup(partial(_build_cpu_baseline, case, forest, state, n_threads), n_processes)
            for n_threads in {1, machine.n_devices // n_processes}
        ]

    def time_pass(self, method_name: Literal["train_epoch", "predict_nodes"]) -> float:
        """Return the seconds per member of one pass, in the fastest form."""
        time_method = partial(_time_method, method_name)
        seconds = min(fmean(group.call_all(time_method)) / len(group) for group in self._groups)
        return seconds / self._members_per_process

    def measure_megabytes(self) -> float:
        return min(sum(group.call_all(_get_process_megabytes)) for group in self._groups)

    def close(self) -> None:
        for group in self._groups:
            group.close()


def measure_machine() -> Machine:
    """Describe the devices. On a GPU, restrict both systems to one, which they share."""
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return Machine(*run_in_new_process(_describe_machine))


def compare_cases(
    cases: Sequence[Case], treebank: Forest, machine: Machine, rounds: int
) -> Iterator[tuple[Any, ...]]:
    """Yield a row under `HEADER` for each case. Times are for one member and one pass."""
    for case in cases:
        forest = build_forest(case, treebank)
        try:
            yield run_in_new_process(_compare_case, case, forest, machine, rounds)
        except InputError as error:  # a GPU for which the kernels do not compile
            print(f"Skipped {case}: {error}", file=sys.stderr)


def time_baseline_epoch(case: Case, forest: Forest, machine: Machine, epochs: int) -> float:
    """Return the baseline's mean seconds per member over `epochs` epochs, after a warm-up."""
    state = run_in_new_process(_build_initial_state, case, forest)
    with contextlib.closing(BaselineProcesses(case, forest, state, machine)) as baseline:
        return fmean([baseline.time_pass("train_epoch") for _ in range(1 + epochs)][1:])


# Each system is imported only inside its own process.


def _compare_case(case: Case, forest: Forest, machine: Machine, rounds: int) -> tuple[Any, ...]:
    """Alternate between the systems, a pass at a time. The first pass of each is a warm-up."""
    from experiments.benchmark import jax_runner

    model = jax_runner.build_model(case, forest)
    state = jax_runner.get_initial_state(model, forest)
    with contextlib.closing(BaselineProcesses(case, forest, state, machine)) as baseline:
        baseline_epochs: list[float] = []

        def run_baseline_epoch() -> None:
            if len(baseline_epochs) <= rounds:
                baseline_epochs.append(baseline.time_pass("train_epoch"))

        # The last epoch is excluded too: it schedules no next epoch, so it is unfairly fast.
        result = jax_runner.train_model(case, model, forest, rounds + 2, run_baseline_epoch)
        epochs = (result.history.seconds[1:-1] / case.ensemble).tolist()
        megabytes = round(get_peak_megabytes()), round(baseline.measure_megabytes())
        backend = jax_runner.build_backend(case)
        prediction_rounds = [
            (
                measure_seconds(model.probabilities, forest, backend) / case.ensemble,
                baseline.time_pass("predict_nodes"),
            )
            for _ in range(rounds + 1)
        ]
    # A multiplication and an addition for each weight, once forwards and twice backwards.
    n_weights = sum(array.size for name, array in state.weights.items() if name != "words")
    n_operations = 6 * n_weights * (len(forest.words) - len(forest))
    return (
        str(case),
        len(forest),
        *_summarise_rounds(list(zip(epochs, baseline_epochs[1:], strict=True))),
        *_summarise_rounds(prediction_rounds[1:]),
        f"{n_operations / median(epochs) / machine.operations_per_second:.0%}",
        round(result.compile_seconds, 1),
        *megabytes,
    )


def _summarise_rounds(rounds: Sequence[tuple[float, float]]) -> tuple[float, float, str]:
    """Return each system's median seconds, and the ratio, from (rntn-jax, baseline) pairs."""
    medians = [float(f"{median(seconds):.3g}") for seconds in zip(*rounds, strict=True)]
    ratios = [baseline_seconds / rntn_seconds for rntn_seconds, baseline_seconds in rounds]
    return medians[0], medians[1], format_median_and_range(ratios)


def _describe_machine() -> tuple[str, int, float]:
    from experiments.benchmark import jax_runner

    return jax_runner.describe_machine()


def _build_initial_state(case: Case, forest: Forest) -> InitialState:
    from experiments.benchmark import jax_runner

    return jax_runner.get_initial_state(jax_runner.build_model(case, forest), forest)


def _build_cpu_baseline(case: Case, forest: Forest, state: InitialState, n_threads: int) -> object:
    from experiments.benchmark.pytorch_baseline import CpuBaseline

    return CpuBaseline(case, forest, state, n_threads)


def _build_gpu_baseline(case: Case, forest: Forest, state: InitialState) -> object:
    from experiments.benchmark.pytorch_graph_baseline import GraphBaseline

    return GraphBaseline(case, forest, state, "cuda")


def _time_method(method_name: str, baseline: object) -> float:
    return measure_seconds(getattr(baseline, method_name))


def _get_process_megabytes(baseline: object) -> float:
    return get_peak_megabytes()
