from types import SimpleNamespace

import jax
import pytest
from support import build_forest, generate_random_trees

from rntn_jax import Config, InputError, new_model
from rntn_jax.runtime import backends
from rntn_jax.runtime.backends import GPU, select_fold_options

DEVICES = {
    "cpu": SimpleNamespace(platform="cpu", device_kind="cpu"),
    "tpu": SimpleNamespace(platform="tpu", device_kind="TPU v5"),
    "A100": SimpleNamespace(platform="gpu", device_kind="A100", compute_capability="8.0"),
    "H100": SimpleNamespace(platform="gpu", device_kind="H100", compute_capability="9.0"),
    "B200": SimpleNamespace(platform="gpu", device_kind="B200", compute_capability="10.0"),
}


@pytest.fixture
def select_kernel_mode(monkeypatch):
    def select_for_device(device_name, fold):
        monkeypatch.setattr(backends, "get_local_devices", lambda: [DEVICES[device_name]])
        return select_fold_options(GPU._replace(fold=fold)).kernel_mode

    return select_for_device


@pytest.mark.parametrize(
    ("device_name", "fold", "expected"),
    [
        *((name, None, "off") for name in DEVICES),
        ("H100", "xla", "off"),
        ("H100", "pallas", "compiled"),
        ("B200", "pallas", "compiled"),
        ("cpu", "pallas", "interpreted"),
    ],
)
def test_the_device_and_the_fold_field_select_the_kernel_mode(
    select_kernel_mode, device_name, fold, expected
):
    assert select_kernel_mode(device_name, fold) == expected


@pytest.mark.parametrize(
    ("device_name", "fold", "message"),
    [("A100", "pallas", "compile for A100"), ("tpu", "pallas", "TPU v5"), ("cpu", "x", "not 'x'")],
)
def test_an_unavailable_fold_is_rejected(select_kernel_mode, device_name, fold, message):
    with pytest.raises(InputError, match=message):
        select_kernel_mode(device_name, fold)


def test_float64_excludes_the_kernels(select_kernel_mode):
    with jax.enable_x64(True):
        assert select_kernel_mode("H100", None) == "off"
        with pytest.raises(InputError, match="float32"):
            select_kernel_mode("H100", "pallas")


@pytest.mark.parametrize(
    "config", [Config("lstm", dim=4), Config(rank="full", dim=4), Config(dim=65)]
)
def test_requesting_kernels_for_a_model_without_them_is_rejected(config):
    forest = build_forest(generate_random_trees(0, [3]))
    model = new_model(config, forest)
    for predict in model.probabilities, model.member_probabilities:
        with pytest.raises(InputError, match="kernels only for"):
            predict(forest, GPU._replace(fold="pallas"))
