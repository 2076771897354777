import itertools
from functools import partial

import jax
import numpy as np
import optax
import pytest

from experiments.datasets.synthetic_trees import generate_synthetic_trees
from rntn_jax import Config, InputError, new_model, train
from rntn_jax.core.compositions import build_low_rank
from rntn_jax.core.loss import cross_entropy
from rntn_jax.training import checkpoint, minibatches
from rntn_jax.training.checkpoint import Checkpoint
from rntn_jax.training.ensemble_state import EnsembleState
from rntn_jax.training.training_spec import TrainingSpec

TRAIN, DEV = generate_synthetic_trees(120, 0), generate_synthetic_trees(20, 1)
CONFIG = Config(rank=0, dim=4, ensemble=2, epochs=3, batch_size=10, dropout=0.1, averaging=0.3)


@pytest.mark.usefixtures("cpu_default_device")
def test_a_run_interrupted_mid_epoch_resumes_there_and_gives_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_MAX_SAVE_TIME_FRACTION", np.inf)
    monkeypatch.setattr(minibatches, "MAX_CHUNK_BYTES", 20_000)
    train_chunk = EnsembleState.train_chunk

    def run_training(n_chunks, data=(TRAIN, DEV), **options):
        """Train for `n_chunks` chunks, then raise KeyboardInterrupt."""
        counter = itertools.count()

        def train_or_interrupt(self, chunk):
            if next(counter) == n_chunks:
                raise KeyboardInterrupt
            return train_chunk(self, chunk)

        monkeypatch.setattr(EnsembleState, "train_chunk", train_or_interrupt)
        return train(new_model(CONFIG, TRAIN), CONFIG, *data, **options)

    uninterrupted = run_training(9)
    assert uninterrupted.history.chunk_seconds.shape == (3, 3)
    other_datasets = (TRAIN[::-1], DEV), (TRAIN, DEV[1:])  # these must not resume
    for data, n_chunks in ((TRAIN, DEV), 4), *((data, 5) for data in other_datasets):
        with pytest.raises(KeyboardInterrupt):
            run_training(n_chunks, data, checkpoint_folder=tmp_path)
    resumed = run_training(5, checkpoint_folder=tmp_path)
    jax.tree.map(np.testing.assert_array_equal, resumed.model.params, uninterrupted.model.params)
    np.testing.assert_array_equal(resumed.history.loss, uninterrupted.history.loss)


def test_truncation_and_byte_corruption_are_detected(tmp_path):
    state, checkpoint_file = (
        [np.arange(20.0), np.ones((2, 3), np.int32)],
        Checkpoint(tmp_path, "run"),
    )
    checkpoint_file.save_if_due(lambda: state)
    jax.tree.map(np.testing.assert_array_equal, checkpoint_file.restore_state([0, 0]), state)
    content = checkpoint_file.path.read_bytes()
    for offset in range(0, len(content), 3):
        for corrupted in (
            content[:offset],
            content[:offset] + bytes([content[offset] ^ 0x41]) + content[offset + 1 :],
        ):
            checkpoint_file.path.write_bytes(corrupted)
            with pytest.raises(InputError, match="corrupt"):
                checkpoint_file.restore_state(state)


def test_runs_with_different_inputs_have_different_checkpoint_paths(tmp_path):
    adam = optax.adam(0.1)

    def get_checkpoint_path(
        activation=jax.nn.relu, optimizer=adam, loss=cross_entropy, initial_seed=0, **settings
    ):
        composition = build_low_rank(0)._replace(
            apply=lambda params, preactivation, *_: activation(preactivation)
        )
        model = new_model(CONFIG.replace(seed=initial_seed), TRAIN, composition=composition)
        spec = TrainingSpec.from_config(model, CONFIG.replace(**settings), optimizer, loss)
        return Checkpoint(tmp_path, spec.collect_run_inputs(model, n_steps=1000)).path

    def compute_scaled_loss(factor, log_probabilities, target):
        return factor * cross_entropy(log_probabilities, target)

    other_paths = [
        get_checkpoint_path(activation=jax.numpy.tanh),
        get_checkpoint_path(
            optimizer=optax.adam(optax.piecewise_constant_schedule(0.1, {900: 0.5}))
        ),
        get_checkpoint_path(optimizer=optax.adam(-0.1)),
        get_checkpoint_path(optimizer=optax.adam(0.1, eps=1e-7)),
        get_checkpoint_path(optimizer=optax.adamw(0.1, weight_decay=1e-4)),
        get_checkpoint_path(loss=partial(compute_scaled_loss, 2)),
        get_checkpoint_path(loss=partial(compute_scaled_loss, 3)),
        get_checkpoint_path(initial_seed=1),
        get_checkpoint_path(l2=0.1),
    ]
    assert get_checkpoint_path() == get_checkpoint_path()
    assert len({get_checkpoint_path(), *other_paths}) == 1 + len(other_paths)
