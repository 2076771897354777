import json

import jax
import numpy as np
import pytest
from support import run_module

from experiments.datasets.sst import load_treebank
from rntn_jax import format_trees


@pytest.mark.real_data
def test_both_folds_give_the_same_losses_and_scores_on_real_trees(tmp_path):
    """Without a GPU the kernels are interpreted, at about 10 ms a phrase, so the trees are few."""
    treebank = load_treebank()
    for name, tree_count in ("train", 6), ("dev", 1), ("test", 1):
        forest = getattr(treebank, name)
        short_trees = np.flatnonzero(forest.lengths <= 7)[:tree_count]
        (tmp_path / f"{name}.txt").write_text("\n".join(format_trees(forest[short_trees])))

    def run_with_fold(fold):
        flags = ["--rank=5", "--ensemble=2", "--epochs=2", "--batch_size=3", "--dropout=0.1"]
        flags += [f"--data={tmp_path}", "--classes=a,b,c,d,e", f"--out={tmp_path / fold}"]
        process = run_module("experiments.sst", *flags, f"--fold={fold}")
        assert process.returncode == 0, process.stderr
        assert ("interpreter" in process.stderr) == (fold == "pallas" and is_cpu)
        return json.loads((tmp_path / fold / "results.json").read_text())

    is_cpu = jax.default_backend() == "cpu"
    actual, expected = run_with_fold("pallas"), run_with_fold("xla")
    actual_losses, expected_losses = (
        [member["loss"] for epoch in results["history"] for member in epoch["members"]]
        for results in (actual, expected)
    )
    np.testing.assert_allclose(actual_losses, expected_losses, rtol=1e-4)
    assert actual["members"] == expected["members"]
