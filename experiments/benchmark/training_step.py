"""The jitted loop of training steps that a GPU runs, apart from the rest of `train`."""

from functools import partial
from typing import Any

import jax

from experiments.benchmark import jax_runner
from experiments.benchmark.cases import Case
from rntn_jax.core.loss import cross_entropy
from rntn_jax.core.step import Minibatch, TrainState, train_steps
from rntn_jax.runtime.backends import GPU, map_members
from rntn_jax.training.ensemble_state import Snapshot
from rntn_jax.training.minibatches import MinibatchPlan
from rntn_jax.training.training_spec import TrainingSpec
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import Forest


def build_training_loop(case: Case, forest: Forest) -> tuple[Any, TrainState, Minibatch]:
    """Return the jitted loop, its initial state, and the first epoch's largest stack.

    Kernels are compiled, never interpreted, even where the only device is a CPU.
    """
    config, backend = jax_runner.build_config(case), GPU._replace(fold=case.fold)
    model = jax_runner.build_model(case, forest)
    learner = TrainingSpec.from_config(model, config, None, cross_entropy).build_learner()
    plan = MinibatchPlan(model, Corpus.of(forest), config, backend)
    stack = max(next(plan.iter_epoch_chunks(0)), key=lambda stack: len(stack.distinct_words))
    network = model.build_network(backend)
    if case.fold == "pallas":
        options = network.fold_options._replace(kernel_mode="compiled")
        network = network._replace(fold_options=options)

    @partial(jax.jit, donate_argnums=0)
    def train_members(states: TrainState, stack: Minibatch) -> tuple[TrainState, jax.Array]:
        train_member = partial(train_steps, network, learner, table=None, stack=stack)
        return map_members(backend, train_member, states)

    first_shard = jax.tree.map(lambda array: array[:, 0], stack)
    return train_members, Snapshot.from_model(model, learner, config).state, first_shard
