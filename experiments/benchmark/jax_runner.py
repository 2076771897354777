"""Runs a case with rntn-jax, through the functions that users call."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from experiments.benchmark.cases import Case, InitialState
from experiments.benchmark.timing import measure_seconds
from rntn_jax.model.ensemble import Model
from rntn_jax.runtime.backends import Backend, compile_long_loop, get_default_backend
from rntn_jax.runtime.configuration import configure_jax
from rntn_jax.training.config import Config
from rntn_jax.training.initialisation import new_model
from rntn_jax.training.loop import TrainingResult, train
from rntn_jax.trees.forest import Forest


def build_config(case: Case) -> Config:
    config = Config(case.composition, case.rank, case.dim, case.ensemble)
    return config.replace(batch_size=case.batch_size)


def build_backend(case: Case) -> Backend:
    return get_default_backend()._replace(fold=case.fold)


def build_model(case: Case, forest: Forest) -> Model:
    """Return the untrained model. The process then compiles everything, with no cache."""
    jax.config.update("jax_enable_compilation_cache", False)
    return new_model(build_config(case), forest)


def train_model(
    case: Case, model: Model, forest: Forest, epochs: int, between_epochs: Callable[[], None]
) -> TrainingResult:
    """Train `model`. An epoch's time includes scheduling, but not `between_epochs`."""
    return train(
        model,
        build_config(case).replace(epochs=epochs),
        forest,
        forest[:30],
        on_epoch=lambda _: between_epochs(),
        backend=build_backend(case),
    )


def get_initial_state(model: Model, forest: Forest) -> InitialState:
    member = jax.tree.map(lambda array: array[0], model.params)
    weights = member.composition | {
        "words": member.words,
        "class_weight": member.class_weight,
        "class_bias": member.class_bias,
    }
    return InitialState(weights, model.encode_words(forest).trainable)


def describe_machine() -> tuple[str, int, float]:
    """Return the devices' kind, their number, and their FLOP/s in a large float32 product."""
    configure_jax()
    devices = jax.local_devices()
    size = 2048 if devices[0].platform == "cpu" else 8192
    matrices = [jnp.ones((size, size), device=device) for device in devices]

    square_matrix = jax.jit(lambda matrix: jnp.dot(matrix, matrix, precision="highest"))
    executables = [compile_long_loop(square_matrix.lower(matrix)) for matrix in matrices]

    def square_all_matrices() -> None:
        pairs = zip(executables, matrices, strict=True)
        jax.block_until_ready([executable(matrix) for executable, matrix in pairs])

    seconds = min(measure_seconds(square_all_matrices) for _ in range(6))
    return devices[0].device_kind, len(devices), 2 * size**3 * len(devices) / seconds
