import importlib.util
import json
import subprocess
import sys

import jax
import numpy as np
import pytest
from support import ROOT, build_forest, generate_random_trees

from experiments.benchmark import cases, commands, tree_comparison
from experiments.benchmark.cases import Case
from experiments.benchmark.jax_runner import get_initial_state
from experiments.benchmark.kernels import iter_launches
from rntn_jax import Config, new_model

FOREST = build_forest(generate_random_trees(0, [9, 1, 4, 20] * 20))
MODELS = [("rntn", 0), ("rntn", 2), ("rntn", "full"), ("cp", 2), ("gated", 2), ("lstm", 0)]
MODELS += [("tensor_lstm", 2)]


@pytest.mark.parametrize(("composition", "rank"), MODELS)
def test_the_pytorch_network_computes_the_same_probabilities(composition, rank):
    pytorch_network = pytest.importorskip("experiments.benchmark.pytorch_network")
    model = new_model(Config(composition, rank, dim=4), FOREST)
    model.params.words[:] *= 10  # large enough for the tensor to matter
    weights, word_ids = get_initial_state(model, FOREST)
    (batch,) = pytorch_network.iter_level_batches(FOREST, word_ids, len(FOREST))
    expected = model.probabilities(FOREST)[np.argsort(FOREST.heights, kind="stable")]
    for n_members in None, 3:
        network = pytorch_network.TreeNetwork(Case(composition, rank, 4), weights, n_members)
        for actual in network(batch).softmax(-1).detach().reshape(n_members or 1, -1, 5):
            np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_the_graph_baseline_pads_without_changing_the_loss_and_reduces_it(monkeypatch):
    graph_baseline = pytest.importorskip("experiments.benchmark.pytorch_graph_baseline")
    monkeypatch.setattr(graph_baseline, "_DEPTHS_PER_GRAPH", 100)
    model = new_model(Config(rank=2, dim=4), FOREST)
    last_tree = FOREST[-2]  # of 4 words, padded to the size of those of 20
    probabilities = model.probabilities(last_tree)[np.arange(7), last_tree.labels]
    expected = -3 * np.log(probabilities[last_tree.labels >= 0]).sum()

    def train_baseline(learning_rate, epochs):
        monkeypatch.setattr(graph_baseline, "_LEARNING_RATE", learning_rate)
        case, forest = Case(rank=2, dim=4, batch_size=1, ensemble=3), FOREST[-6:-1]
        device = "cuda" if jax.default_backend() == "gpu" else "cpu"
        state = get_initial_state(model, forest)
        baseline = graph_baseline.GraphBaseline(case, forest, state, device)
        np.testing.assert_allclose(baseline.predict_nodes().sum(1), 1, rtol=1e-5)
        return [baseline.train_epoch() for _ in range(epochs)][-1]

    assert train_baseline(0, epochs=1) == pytest.approx(expected, rel=1e-5)
    assert train_baseline(0.1, epochs=20) < 0.8 * expected


def test_reshaped_trees_have_the_stated_shape():
    forests = {
        case.trees: cases.build_forest(case._replace(tree_fraction=1), FOREST)
        for case in cases.ALL_CASES
    }
    assert forests["chains"].heights.max() == 19
    assert forests["balanced"].heights.max() == 5
    assert forests["500 words"].lengths.tolist() == [500]
    assert forests["one 5,000 deep"].heights.max() == 4999
    assert len(forests["ten treebanks"]) == 10 * len(FOREST)


def test_the_quick_benchmark_imports_none_of_the_other_dependencies():
    blocked_modules = "safetensors rich tqdm pooch platformdirs sklearn jinja2 matplotlib"
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked_modules.split()}));"
        "import experiments.benchmark.__main__, experiments.benchmark.jax_runner"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


@pytest.mark.parametrize(
    ("device_kind", "seconds_by_last_argument", "expected"),
    [("cpu", {1: 6, 2: 4}, 2), ("cpu", {1: 3, 2: 4}, 1.5), ("GPU", {None: 5}, 2.5)],
)
def test_the_baseline_is_timed_per_member_in_its_fastest_form(
    monkeypatch, device_kind, seconds_by_last_argument, expected
):
    class FakeProcessGroup(list):
        def __init__(self, build_instance, size):
            self += [seconds_by_last_argument[build_instance.args[-1]]] * size

        def call_all(self, fn):
            return self

    monkeypatch.setattr(tree_comparison, "ProcessGroup", FakeProcessGroup)
    monkeypatch.setattr(tree_comparison.os, "process_cpu_count", lambda: 4)
    machine = tree_comparison.Machine(device_kind, 4, 1)
    baseline = tree_comparison.BaselineProcesses(Case(ensemble=2), FOREST, None, machine)
    assert baseline.time_pass("train_epoch") == expected


@pytest.mark.parametrize(
    ("device_kind", "expected_seconds", "expected_ratio"),
    [("cpu", [50], 8), ("H100", [40, 10], 40), ("A100", [40], 10)],
)
def test_the_whole_run_is_timed_with_each_fold_that_a_gpu_supports(
    monkeypatch, capsys, device_kind, expected_seconds, expected_ratio
):
    def time_fake_run(flags):
        if device_kind == "A100" and "--fold=pallas" in flags:
            raise subprocess.CalledProcessError(1, flags, stderr=b"the kernels do not compile")
        return {"--fold=xla": 40, "--fold=pallas": 10}.get(flags[-1], 50), 1

    monkeypatch.setattr(commands, "_time_treebank_run", time_fake_run)
    monkeypatch.setattr(commands, "time_baseline_epoch", lambda *arguments: 1)
    machine = tree_comparison.Machine(device_kind, 1, 1)
    *rows, baseline_row = commands.time_treebank_script(None, FOREST, machine)
    assert [row[2] for row in rows] == expected_seconds
    assert f"({expected_ratio:.1f} times" in baseline_row[0]
    assert ("do not compile" in capsys.readouterr().err) == (device_kind == "A100")


def test_a_ratio_is_the_median_of_the_rounds_with_their_range():
    summary = tree_comparison._summarise_rounds([(1, 2), (2, 18), (4, 12)])
    assert summary == (2, 12, "3.0 (2.0–9.0)")


def test_kernels_in_loops_count_once_for_each_iteration():
    hlo = """%body (p: (s32[])) -> (s32[]) {
  %p = (s32[]) parameter(0)
  %add = s32[] fusion(%p), kind=kLoop, calls=%fused
  ROOT %t = (s32[]) tuple(%add)
}
ENTRY %main (x: s32[]) -> (s32[]) {
  %copy = s32[] copy(%x)
  ROOT %w = (s32[]) while(%copy), body=%body, backend_config={"known_trip_count":{"n":"7"}}
}"""
    assert list(iter_launches(hlo)) == [("%copy", 1), ("%add", 7)]


@pytest.mark.real_data
@pytest.mark.skipif(not importlib.util.find_spec("jax_cuda13_plugin"), reason="needs '.[cuda]'")
def test_a_step_compiles_to_at_most_32_kernels_that_do_not_spill(tmp_path):
    flags = ["--only=kernels", f"--out={tmp_path}"]
    subprocess.run([sys.executable, "-m", "experiments.benchmark", *flags], cwd=ROOT, check=True)
    pallas_row, xla_row = json.loads((tmp_path / "results.json").read_text())["kernels"]
    assert pallas_row["kernels a step"] <= 32 < xla_row["kernels a step"]
    assert pallas_row["spilled bytes"] == "0, 0"
