"""The epoch loop: trains all members, validates them on dev, and keeps each one's best epoch."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import optax

from rntn_jax.core.loss import Loss, cross_entropy
from rntn_jax.errors import InputError
from rntn_jax.model.ensemble import Model
from rntn_jax.runtime.backends import Backend, get_default_backend, select_fold_options
from rntn_jax.runtime.configuration import configure_jax
from rntn_jax.runtime.memory import release_freed_memory
from rntn_jax.runtime.sharding import DATA_AXIS, EnsembleSharding
from rntn_jax.training.config import TrainingSettings
from rntn_jax.training.ensemble_state import EnsembleState, Snapshot
from rntn_jax.training.history import History
from rntn_jax.training.minibatches import Chunk, MinibatchPlan
from rntn_jax.training.training_spec import TrainingSpec
from rntn_jax.training.validation import Validator
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import Forest

_logger = logging.getLogger(__name__)


class TrainingResult(NamedTuple):
    """The result of `train`.

    Attributes:
        model: The ensemble, with each member's parameters from its best epoch on dev.
        history: The loss, accuracy and training time of each epoch.
        compile_seconds: The time spent compiling training loops, which `history` excludes.
        checkpoint_path: The checkpoint file, or None if there was no `checkpoint_folder`.
    """

    model: Model
    history: History
    compile_seconds: float
    checkpoint_path: Path | None

    def discard_checkpoint(self) -> None:
        """Delete the checkpoint file, if there is one. Call this after saving the model."""
        if self.checkpoint_path is not None:
            self.checkpoint_path.unlink(missing_ok=True)

    @property
    def seconds_per_member_epoch(self) -> float:
        """The mean training time of an epoch, divided by the number of members."""
        return float(self.history.seconds.mean() / self.model.n_members)


def train(
    model: Model,
    config: TrainingSettings,
    train_data: Forest | Corpus,
    dev_data: Forest | Corpus,
    *,
    optimizer: optax.GradientTransformation | str | None = None,
    loss: Loss = cross_entropy,
    also_score: tuple[Forest | Corpus, ...] = (),
    on_epoch: Callable[[History], object] | None = None,
    checkpoint_folder: Path | None = None,
    data_parallel: int = 1,
    backend: Backend | None = None,
) -> TrainingResult:
    """Train the members of an ensemble in parallel on all devices.

    Members use the same minibatches, and differ in minibatch order, initial weights and dropout.

    Args:
        model: The initial model, which is not modified.
        config: `TrainingSettings`, or a `Config` whose architecture matches that of `model`.
        train_data: The training trees, or a corpus with its targets.
        dev_data: The validation data, which selects each member's best epoch.
        optimizer: An Optax transformation, "adagrad" or "adam". It overrides `config.optimizer`.
        loss: `loss(log_probabilities, target)` returns the scalar loss of one node or text. Both
            arguments are vectors over the classes.
        also_score: Further corpora to score after each epoch. They do not affect the model.
        on_epoch: A callback that receives the `History` after each epoch.
        checkpoint_folder: The directory for checkpoints. If it contains one from a run with the
            same inputs, training resumes from it.
        data_parallel: The number of devices over which each minibatch is sharded.
        backend: Overrides the platform's default level width, loop form, precision and fold.

    Returns:
        The trained model and its history.

    Raises:
        InputError: If an argument is invalid or conflicts with `model`, a corpus has an empty
            text or no label with a positive weight, or the checkpoint is corrupt.
        DivergedError: If the loss or a parameter becomes NaN or infinite.
    """
    configure_jax()
    spec = TrainingSpec.from_config(model, config, optimizer, loss)
    settings, backend = spec.settings, backend or get_default_backend()
    learner = spec.build_learner(DATA_AXIS if data_parallel > 1 else None)
    datasets = train_data, dev_data, *also_score
    train_corpus, *validation_corpora = (_validate_corpus(data, model) for data in datasets)
    sharding = EnsembleSharding(model.n_members, data_parallel, backend)
    plan = MinibatchPlan(model, train_corpus, settings, backend, data_parallel)
    if select_fold_options(backend).kernel_mode == "interpreted":
        _logger.warning(
            "`fold` is 'pallas' but there is no GPU, so the kernels run in Pallas's interpreter, "
            "at about 10 ms a phrase."
        )
    validators = [Validator(model, corpus, sharding) for corpus in validation_corpora]

    n_epochs = settings.epochs
    history = History.from_sizes(n_epochs, plan.chunks_per_epoch, len(validators), model.n_members)
    snapshot, checkpoint = Snapshot.from_model(model, learner, settings), None
    if checkpoint_folder is not None:
        from rntn_jax.training.checkpoint import Checkpoint  # only this needs safetensors

        spec_inputs = spec.collect_run_inputs(model, n_epochs * plan.batches_per_epoch)
        run_inputs = [spec_inputs, plan.stack_sizes, train_corpus, validation_corpora]
        checkpoint = Checkpoint(checkpoint_folder, run_inputs)
        history, snapshot = checkpoint.restore_state((history, snapshot))
    ensemble = EnsembleState(model, learner, sharding, snapshot)
    del snapshot  # the devices hold a copy

    for epoch, is_epoch_end in _train_chunks(ensemble, plan, history, spec):
        if is_epoch_end:
            params = ensemble.update_average(min(epoch / (epoch + 1), float(settings.averaging)))
            table = ensemble.vector_table
            history.accuracy[epoch] = [v.compute_accuracy(params, table) for v in validators]
            ensemble.update_best(params, is_improved=history.best_epochs == epoch + 1)
        if checkpoint is not None:
            checkpoint.save_if_due(lambda: (history, ensemble.get_snapshot()))
        if is_epoch_end and on_epoch is not None:
            on_epoch(history)

    best_params = ensemble.get_best_params()
    spec.check_is_finite(best_params, "The trained weights are NaN or infinite.")
    trained_model = replace(model, params=best_params, trained_with=spec.build_metadata(model))
    checkpoint_path = checkpoint.path if checkpoint else None
    return TrainingResult(trained_model, history, ensemble.compile_seconds, checkpoint_path)


def _train_chunks(
    ensemble: EnsembleState, plan: MinibatchPlan, history: History, spec: TrainingSpec
) -> Iterator[tuple[int, bool]]:
    """Train on each chunk that `history` lacks. Yield its epoch, and whether it ends the epoch."""
    n_epochs, n_chunks = history.chunk_seconds.shape
    first_epoch, first_chunk = divmod(history.n_chunks, n_chunks)

    def iter_remaining_chunks() -> Iterator[Chunk]:
        for epoch in range(first_epoch, n_epochs):
            yield from plan.iter_epoch_chunks(epoch, first_chunk if epoch == first_epoch else 0)

    def read_training_clock() -> float:
        return time.perf_counter() - ensemble.compile_seconds

    chunks, start_time = map(ensemble.put_chunk, iter_remaining_chunks()), read_training_clock()
    chunk = next(chunks, None)
    with ThreadPoolExecutor(1) as prefetcher:  # on a GPU, the main thread is busy launching kernels
        while chunk is not None:
            epoch, chunk_index = divmod(history.n_chunks, n_chunks)
            chunk_future = prefetcher.submit(next, chunks, None)
            losses = ensemble.train_chunk(chunk)
            chunk = chunk_future.result()
            spec.check_is_finite(losses, f"The loss is NaN or infinite in epoch {epoch + 1}.")
            if n_chunks > 1:
                release_freed_memory()
            history.chunk_loss[epoch, chunk_index] = losses.sum(axis=1) / plan.batches_per_epoch
            history.chunk_seconds[epoch, chunk_index] = read_training_clock() - start_time
            yield epoch, chunk_index == n_chunks - 1
            if n_chunks > 1:  # validation and checkpointing have freed more memory
                release_freed_memory()
            start_time = read_training_clock()


def _validate_corpus(data: Forest | Corpus, model: Model) -> Corpus:
    corpus = data if isinstance(data, Corpus) else Corpus.of(data)
    all_targets = corpus.effective_node_targets, corpus.effective_text_targets
    if not corpus.n_sentences.all():
        raise InputError(f"Text {corpus.n_sentences.argmin()} has no sentence. Remove it.")
    for targets in all_targets:
        targets.check_classes(len(model.labels))
    if not any(targets.effective_weights[targets.has_target].any() for targets in all_targets):
        raise InputError("Training and dev data each need at least one label of positive weight.")
    return corpus
