import subprocess
import sys

import jax
import pytest
from support import ROOT

from rntn_jax.runtime.devices import get_all_devices
from rntn_jax.runtime.worker_pool import map_on_devices

FORK_SCRIPT = """
import multiprocessing, rntn_jax

analyser = rntn_jax.load()

def predict_label(text):
    try:
        return analyser.predict(text).label
    except rntn_jax.RntnError as error:
        return str(error)

def predict_in_fork(text):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(predict_label, [text]).get(60)

for predict in (predict_in_fork, predict_label, predict_in_fork):
    print(predict("Superb!"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_fork_predicts_before_the_first_prediction_and_raises_after_it():
    output = subprocess.check_output([sys.executable, "-c", FORK_SCRIPT], cwd=ROOT, text=True)
    early_fork_output, parent_output, late_fork_output = output.splitlines()
    assert early_fork_output == parent_output
    assert "spawn" in late_fork_output


def test_a_default_device_is_the_only_one_used():
    cpus = jax.devices("cpu")
    with jax.default_device(cpus[2]):
        assert get_all_devices() == [cpus[2]]
    with jax.default_device("cpu"):
        results = list(map_on_devices(lambda index: (index, *get_all_devices()), range(20)))
    assert [index for index, _ in results] == list(range(20))
    assert {device for _, device in results} == set(cpus)
