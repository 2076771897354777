"""An ensemble of tree networks, which predicts on a forest with all the local devices."""

import itertools
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from rntn_jax.core.composition import Composition
from rntn_jax.core.fold import Fold
from rntn_jax.core.network import Network, Params, VectorTable, select_fold
from rntn_jax.core.readout import Readout
from rntn_jax.errors import InputError
from rntn_jax.labels.label_set import LabelSet
from rntn_jax.model.architecture import Architecture
from rntn_jax.model.batching import WordIds, iter_prediction_batches
from rntn_jax.model.prediction import OutputKind, compute_text_probabilities, predict_batch
from rntn_jax.model.word_vectors import WordVectors
from rntn_jax.runtime.backends import Backend, get_default_backend, select_fold_options
from rntn_jax.runtime.compilation_cache import enable_compilation_cache
from rntn_jax.runtime.devices import PerDeviceCache, get_local_devices
from rntn_jax.runtime.worker_pool import MAX_THREADS, map_on_devices
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import Forest
from rntn_jax.trees.vocabulary import Vocabulary
from rntn_jax.trees.word_cache import WordCache

_WORDS_PER_DEVICE = 32_000  # enough to amortise a device's compilation
_MAX_PENDING_VALUES = 2**22  # output values that a device may compute ahead of the host


@dataclass(frozen=True, eq=False)
class Model:
    """An ensemble whose members share a composition and a vocabulary. It is thread-safe.

    Attributes:
        architecture: The settings that determine the weights' shapes.
        composition: The function that computes a phrase's state from its children's.
        params: The weights, as NumPy arrays with a leading member axis.
        labels: The classes.
        readout: The mapping from outputs to classes, and the rule that pools sentences.
        vocabulary: The words that have trained vectors.
        vectors: The frozen pretrained word vectors, if any.
        trained_with: A record of the most recent training run.
    """

    architecture: Architecture
    composition: Composition
    params: Params
    labels: LabelSet
    readout: Readout
    vocabulary: Vocabulary
    vectors: WordVectors | None
    trained_with: Mapping[str, Any] = field(default_factory=dict)

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, in the order of the probabilities."""
        return self.labels.names

    @property
    def config(self) -> dict[str, Any]:
        """The architecture and `trained_with`, merged as in a model file."""
        return asdict(self.architecture) | dict(self.trained_with)

    @property
    def n_members(self) -> int:
        """The size of the ensemble."""
        return len(self.params.words)

    @property
    def vector_table(self) -> VectorTable | None:
        """The table of `vectors`, if there are any."""
        return self.vectors and self.vectors.table

    def build_network(self, backend: Backend) -> Network:
        """Return the network's static structure, with the fold options of `backend`."""
        return Network(self.composition, select_fold_options(backend), self.readout)

    def select_fold(self, backend: Backend) -> Fold:
        """Return the fold that this model's network runs with `backend`.

        Raises:
            InputError: If `backend.fold` requests kernels that the model or the device lacks.
        """
        fold = select_fold(self.composition, self.architecture.dim, select_fold_options(backend))
        if backend.fold == "pallas" and not fold.uses_kernels:
            raise InputError(
                "`fold` is 'pallas', but there are kernels only for the rntn composition with an "
                "integer `rank`, and weights that fit a thread block. Set it to 'xla'."
            )
        return fold

    def encode_words(self, forest: Forest) -> WordIds:
        """Look up the words of `forest` in `vocabulary` and in `vectors`."""
        trainable_ids = self.vocabulary.encode(forest.words)
        if self.vectors is None:
            return WordIds(trainable_ids, np.zeros(len(trainable_ids), np.int32))
        return WordIds(trainable_ids, self._vector_row_cache.encode(forest.words))

    def probabilities(
        self, forest: Forest, backend: Backend | None = None
    ) -> Float[np.ndarray, "nodes classes"]:
        """Predict every node's class from the members' mean (Pouransari and Ghili, equation 5).

        Args:
            forest: The trees. Their labels are ignored.
            backend: Replaces the platform's default.

        Returns:
            The probability of each of `classes` at each node, in the order of `forest.sizes`.

        Raises:
            InputError: If `backend.fold` is invalid, or unsupported by the model or the device.
        """
        (outputs,) = self._evaluate_nodes("mean_probabilities", forest, backend=backend)
        return self.readout.merge_outputs(outputs)

    def member_probabilities(
        self, forest: Forest, backend: Backend | None = None
    ) -> Float[np.ndarray, "members nodes classes"]:
        """Predict every node's class with each member.

        Args:
            forest: The trees. Their labels are ignored.
            backend: Replaces the platform's default.

        Returns:
            Each member's probability of each of `classes` at each node.

        Raises:
            InputError: If `backend.fold` is invalid, or unsupported by the model or the device.
        """
        outputs = self._evaluate_nodes("probabilities", forest, backend=backend)
        return self.readout.merge_outputs(outputs)

    def verdicts(self, corpus: Corpus) -> Float[np.ndarray, "texts classes"]:
        """Predict each text's class by pooling its sentences.

        Args:
            corpus: The texts. Their targets are ignored.

        Returns:
            The probability of each of `classes` for each text; uniform if it has no sentences.
        """
        root_outputs = self.compute_mean_outputs(corpus.forest, corpus.forest.roots)
        return compute_text_probabilities(root_outputs, corpus, self.readout)

    def compute_outputs(
        self, forest: Forest, nodes: Int[np.ndarray, "nodes"] | None = None
    ) -> Float[np.ndarray, "members nodes outputs"]:
        """Compute each member's softmax outputs, before `readout` merges them into classes.

        Args:
            forest: The trees.
            nodes: Distinct node indices, or None for all nodes.

        Returns:
            The outputs at `nodes`, in that order.
        """
        return self._evaluate_nodes("probabilities", forest, nodes)

    def compute_mean_outputs(
        self, forest: Forest, nodes: Int[np.ndarray, "nodes"] | None = None
    ) -> Float[np.ndarray, "nodes outputs"]:
        """Average `compute_outputs(forest, nodes)` over the members, on the device."""
        return self._evaluate_nodes("mean_probabilities", forest, nodes)[0]

    def states(
        self, forest: Forest, nodes: Int[np.ndarray, "nodes"] | None = None
    ) -> Float[np.ndarray, "members nodes dim"]:
        """Compute the node vectors that the classifier reads.

        Args:
            forest: The trees.
            nodes: Distinct node indices, or None for all nodes.

        Returns:
            Each member's vectors at `nodes`, in that order.
        """
        return self._evaluate_nodes("states", forest, nodes)

    def _evaluate_nodes(
        self,
        kind: OutputKind,
        forest: Forest,
        nodes: Int[np.ndarray, "nodes"] | None = None,
        backend: Backend | None = None,
    ) -> Float[np.ndarray, "members nodes outputs"]:
        """Run `predict_batch` over `forest`, a shard on each device, and gather it at `nodes`."""
        backend = backend or get_default_backend()
        network, fold = self.build_network(backend), self.select_fold(backend)
        word_ids = self.encode_words(forest)
        nodes = np.arange(len(forest.sizes)) if nodes is None else nodes
        output_indices = np.full(len(forest.sizes) + 1, -1, np.int32)  # the last is for padding, -1
        output_indices[nodes] = np.arange(len(nodes))
        n_members = 1 if kind == "mean_probabilities" else self.n_members
        n_outputs = self.architecture.dim if kind == "states" else self.params.class_bias.shape[1]
        outputs = np.empty((n_members, n_outputs, len(nodes)), np.float32)
        values_per_batch = n_members * n_outputs * backend.prediction_capacity
        max_pending_batches = 1 + _MAX_PENDING_VALUES // values_per_batch

        def evaluate_shard(trees: Int[np.ndarray, "trees"]) -> None:
            run_batch = partial(predict_batch, network, backend, *self._device_weights.get_local())
            batches = iter_prediction_batches(fold, forest, word_ids, backend, trees)
            for group in itertools.batched(batches, max_pending_batches, strict=False):
                with jax.default_device(None):  # so that all devices share one trace
                    pending_outputs = [run_batch(batch, kind) for batch in group]
                for batch, batch_outputs in zip(group, pending_outputs, strict=True):
                    indices = output_indices[batch.nodes]
                    rows = np.flatnonzero(indices >= 0)
                    outputs[..., indices[rows]] = np.asarray(batch_outputs).take(rows, axis=-1)

        list(map_on_devices(evaluate_shard, self._shard_trees(forest, network)))
        return outputs.transpose(0, 2, 1)

    def _shard_trees(self, forest: Forest, network: Network) -> list[Int[np.ndarray, "..."]]:
        """Split the tree indices into shards of about equal word count, at most one per thread."""
        n_shards = 1 + len(forest.words) * self.n_members // _WORDS_PER_DEVICE
        n_shards = min(n_shards, len(get_local_devices()), MAX_THREADS)
        if network.fold_options.kernel_mode == "interpreted":
            n_shards = 1  # the Pallas interpreter's state is global
        shard_indices = forest.first_word_indices * n_shards // max(len(forest.words), 1)
        return [np.flatnonzero(shard_indices == index) for index in range(n_shards)]

    @cached_property
    def _vector_row_cache(self) -> WordCache:
        assert self.vectors is not None
        return WordCache(self.vectors.find_row)

    @cached_property
    def _device_weights(self) -> PerDeviceCache[tuple[Params, VectorTable | None]]:
        weights = self.params, self.vector_table
        return PerDeviceCache(lambda: weights)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the caches, and a built-in composition, whose closures cannot be pickled."""
        state = {name: vars(self)[name] for name in self.__dataclass_fields__}
        return state if self.architecture.has_custom_composition else state | {"composition": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        enable_compilation_cache()  # this process may never call `load`
        composition = state["architecture"].resolve_composition(state["composition"])
        vars(self).update(state, composition=composition)
