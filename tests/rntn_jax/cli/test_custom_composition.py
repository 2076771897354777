"""A custom composition from a user's module, through the commands and the model file."""

import sys
from pathlib import Path

import pytest

import rntn_jax
from rntn_jax.core.compositions import build_low_rank

CELLS_SOURCE = """
import jax, jax.numpy as jnp, rntn_jax

def init(key, dim):
    return {"weights": jax.random.normal(key, (2 * dim, dim)) / dim}

def apply(params, children, left, right):
    return jnp.tanh(children @ params["weights"])

def build_linear():
    return rntn_jax.Composition(init, apply)

linear = build_linear()
mirrored = linear._replace(
    apply=lambda params, _, left, right: apply(params, jnp.append(right, left), right, left)
)
sine_leaf = linear._replace(leaf=jnp.sin)
extra_params = linear._replace(init=lambda key, dim: init(key, dim) | {"bias": jnp.ones(2)})

def build_scaled(rank):
    return linear._replace(apply=lambda *arguments: rank / 3 * linear.apply(*arguments))

def return_none():
    pass
"""


@pytest.fixture
def custom_model_flag(run_rntn, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    Path("cells.py").write_text(CELLS_SOURCE)
    Path("broken.py").write_text("\n1 / 0")
    options = "--from_scratch --dim=4 --rank=3 --ensemble=1 --epochs=1 --out=custom.safetensors"
    run_rntn("train", "in.csv", "--composition=cells.py:build_scaled", *options.split())
    return "--model=custom.safetensors"


def test_model_loads_only_with_an_equivalent_composition(run_rntn, custom_model_flag):
    outputs = {
        run_rntn("predict", custom_model_flag, f"--composition=cells.py:{name}", "Dull.")
        for name in ("build_scaled", "build_linear", "linear")
    }
    assert len(outputs) == 1
    run_rntn(
        "train",
        "in.csv",
        custom_model_flag,
        "--composition=cells.py:build_linear",
        "--out=fine_tuned.safetensors",
    )
    expected_messages = {
        "cells.py:mirrored": "different states",
        "cells.py:sine_leaf": "different states",
        "cells.py:extra_params": "names or shapes differ",
        "cells.py:return_none": "Got None",
        "cells.py:init": "requires no argument",
        "cells.py:absent": "no attribute absent",
        "absent:build_linear": "Cannot import absent",
        "broken.py:build_linear": r"ZeroDivisionError.*line 2",
        "build_linear": "MODULE:FUNCTION",
    }
    for name, message in expected_messages.items():
        with pytest.raises(SystemExit, match=message):
            run_rntn("predict", "--model=fine_tuned.safetensors", f"--composition={name}", "Dull.")
    with pytest.raises(SystemExit, match="Pass it as --composition"):
        run_rntn("predict", custom_model_flag, "Dull.")


def test_built_in_model_rejects_a_different_composition():
    with pytest.raises(rntn_jax.InputError, match="the built-in tensor_lstm"):
        rntn_jax.load(composition=build_low_rank(5))
