import json
import socket
import time
from functools import partial

import jax
import numpy as np
import pytest
from support import run_module, start_module

import rntn_jax
from experiments.datasets.synthetic_trees import generate_synthetic_trees

CPU_ENV = {"JAX_PLATFORMS": "cpu"}  # CPU runs are bitwise reproducible
SMALL_MODEL_FLAGS = [
    "--data=sample",
    "--rank=2",
    "--dim=8",
    "--ensemble=3",
    "--word_learning_rate=0.1",
]


def run_sst(*arguments, **options):
    return run_module("experiments.sst", *arguments, env=CPU_ENV, **options)


def wait_for_checkpoint(directory, process):
    while not list(directory.glob("checkpoint-*")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def start_two_processes(*arguments, under_open_mpi=False):
    with socket.create_server(("127.0.0.1", 0)) as free_socket:
        coordinator_flag = f"--coordinator=127.0.0.1:{free_socket.getsockname()[1]}"

    def start_process(rank):
        env = CPU_ENV | {"JAX_NUM_CPU_DEVICES": "1", "no_proxy": "127.0.0.1"}
        rank_flags = ["--num_processes=2", f"--process_id={rank}"]
        if under_open_mpi:
            mpi_variables = {"SIZE": 2, "RANK": rank, "LOCAL_RANK": rank}
            env |= {f"OMPI_COMM_WORLD_{name}": str(value) for name, value in mpi_variables.items()}
            rank_flags = []
        return start_module(
            "experiments.sst",
            *SMALL_MODEL_FLAGS,
            coordinator_flag,
            *rank_flags,
            *arguments,
            env=env,
        )

    return [start_process(0), start_process(1)]


@pytest.fixture(scope="module")
def completed_run(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("résultats")
    return output_directory, run_sst(*SMALL_MODEL_FLAGS, "--epochs=4", f"--out={output_directory}")


def test_a_run_writes_its_results_and_a_model_that_reads_raw_text(completed_run):
    output_directory, process = completed_run
    assert process.returncode == 0
    assert "synthetic" in process.stdout
    assert "±" in process.stdout
    results = json.loads((output_directory / "results.json").read_text())
    assert results["config"]["rank"] == 2
    assert set(results["test"]) == {"root5", "all5", "root2", "all2"}
    assert results["test"]["all5"] > 0.85
    assert [1 <= member["best_epoch"] <= 4 for member in results["members"]] == [True] * 3
    first_epoch, *_, last_epoch = results["history"]
    assert (first_epoch["epoch"], last_epoch["epoch"], len(last_epoch["members"])) == (1, 4, 3)
    assert first_epoch["loss"] > last_epoch["loss"] > 0 < last_epoch["seconds"]
    best_scores = results["history"][results["members"][1]["best_epoch"] - 1]["members"][1]["dev"]
    assert best_scores == pytest.approx(
        {name: results["members"][1]["dev"][name] for name in best_scores}
    )
    assert "training tree" in (output_directory / "report.html").read_text("utf-8")
    assert "published" not in process.stdout
    assert results["seconds_per_member_epoch"] > 0
    assert not list(output_directory.glob("checkpoint-*"))
    assert (
        "positive" in rntn_jax.load(output_directory / "model.safetensors").predict("superb").label
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "already exists"),
        (["--overwrite", "--rank=high"], "an integer or 'full'"),
        (["--overwrite", "--data=nowhere"], "does not exist"),
        (["--overwrite", "--learning_rate=1e38"], "NaN or infinite"),
    ],
)
def test_a_failed_run_prints_one_error_and_preserves_existing_outputs(
    completed_run, arguments, message
):
    output_directory, _ = completed_run
    original_files = {path: path.read_bytes() for path in output_directory.iterdir()}
    process = run_sst(*SMALL_MODEL_FLAGS, f"--out={output_directory}", *arguments)
    assert process.returncode == 1
    assert message in process.stderr
    assert {path: path.read_bytes() for path in output_directory.iterdir()} == original_files


def test_a_killed_run_resumes_and_writes_the_same_model_file(completed_run, tmp_path):
    arguments = [*SMALL_MODEL_FLAGS, "--epochs=4", f"--out={tmp_path}"]
    with start_module("experiments.sst", *arguments, env=CPU_ENV) as process:
        wait_for_checkpoint(tmp_path, process)
        process.kill()
    assert run_sst(*arguments).returncode == 0
    resumed, uninterrupted = (
        output_directory / "model.safetensors" for output_directory in (tmp_path, completed_run[0])
    )
    assert resumed.read_bytes() == uninterrupted.read_bytes()


def test_two_processes_train_one_minibatch_together(completed_run, tmp_path):
    processes = start_two_processes(
        "--epochs=4", "--data_parallel=2", f"--out={tmp_path}", under_open_mpi=True
    )
    outputs = [process.communicate(timeout=200) for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert ["Wrote" in stdout for stdout, _ in outputs] == [True, False]
    distributed, single_process = (
        rntn_jax.load(output_directory / "model.safetensors").model
        for output_directory in (tmp_path, completed_run[0])
    )
    jax.tree.map(
        partial(np.testing.assert_allclose, atol=2e-3), distributed.params, single_process.params
    )


@pytest.mark.parametrize("killed_index", [0, 1])
def test_a_killed_process_aborts_the_run_with_one_error(tmp_path, killed_index):
    processes = start_two_processes("--epochs=9999", "--heartbeat_seconds=5", f"--out={tmp_path}")
    remaining_process = processes[1 - killed_index]
    with processes[0], processes[1]:
        try:
            wait_for_checkpoint(tmp_path, processes[0])
            processes[killed_index].kill()
            _, stderr = remaining_process.communicate(timeout=100)
        finally:
            for process in processes:
                process.kill()
    assert remaining_process.returncode == 1
    assert stderr.splitlines()[-1].startswith("Error: Another process of this run has died")
    assert len(stderr) < 1000
    assert not (tmp_path / "model.safetensors").exists()


def test_a_treebank_of_two_classes_gets_two_class_scores(tmp_path):
    for seed, name in enumerate(["train", "dev", "test"]):
        trees = generate_synthetic_trees(60, seed)
        labels = np.random.default_rng(seed).integers(-1, 2, len(trees.labels))
        lines = rntn_jax.format_trees(rntn_jax.Forest(trees.words, trees.sizes, labels))
        (tmp_path / f"{name}.txt").write_text("\n".join(lines))
    assert (
        run_sst(f"--data={tmp_path}", f"--out={tmp_path}", "--dim=4", "--epochs=1").returncode == 0
    )
    scores = json.loads((tmp_path / "results.json").read_text())["test"]
    assert scores == pytest.approx({"root2": 0.5, "all2": 0.5}, abs=0.25)  # the labels are random
    assert rntn_jax.load(tmp_path / "model.safetensors").classes == ("negative", "positive")


def test_a_treebank_of_seven_classes_gets_only_seven_class_scores(tmp_path):
    for name in "train", "dev", "test":
        trees = (f"({i % 7} (-1 a) ({i % 7} w{i % 7}))\n" for i in range(70))
        (tmp_path / f"{name}.txt").write_text("".join(trees))
    assert run_sst(f"--data={tmp_path}", f"--out={tmp_path}", "--learning_rate=0.1").returncode == 0
    assert json.loads((tmp_path / "results.json").read_text())["test"] == {"root7": 1, "all7": 1}
