"""The construction of an untrained model."""

from collections.abc import Sequence
from functools import partial

import jax
import numpy as np
from jaxtyping import UInt32

from rntn_jax.core.network import init_params
from rntn_jax.core.readout import Readout
from rntn_jax.core.step import to_prng_key
from rntn_jax.errors import InputError
from rntn_jax.labels.label_set import FIVE_CLASSES, LabelSet
from rntn_jax.model.architecture import CUSTOM, Architecture, CustomComposition
from rntn_jax.model.ensemble import Model
from rntn_jax.model.word_vectors import WordVectors
from rntn_jax.runtime.configuration import configure_jax
from rntn_jax.runtime.devices import get_local_devices
from rntn_jax.training.config import Config
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import Forest
from rntn_jax.trees.vocabulary import Vocabulary

INITIALISATION_STREAM, TRAINING_STREAM = range(2)  # independent streams of random numbers


def new_model(
    config: Architecture,
    trees: Forest | Corpus,
    *,
    classes: LabelSet | Sequence[str] = FIVE_CLASSES,
    vectors: WordVectors | None = None,
    composition: CustomComposition | None = None,
    vocabulary: Vocabulary | None = None,
    seed: int | None = None,
) -> Model:
    """Create an untrained ensemble.

    Args:
        config: An `Architecture` or a `Config`.
        trees: The training data, from which the vocabulary is built.
        classes: The label set, or the class names in index order.
        vectors: Pretrained word vectors, which stay frozen.
        composition: A custom composition, which overrides `config.composition`.
        vocabulary: A vocabulary to use instead of the one built from `trees`.
        seed: The seed of the initial weights. Defaults to `config.seed`, or to 0 for an
            `Architecture`.

    Returns:
        The model, with `config.ensemble` members.

    Raises:
        InputError: If `config` has the wrong type, there are fewer than two `classes`, or the
            composition is invalid.
    """
    configure_jax()
    if not isinstance(config, Architecture):
        raise InputError(f"Expected an Architecture or a Config, not {config!r:.60}.")
    forest = trees.forest if isinstance(trees, Corpus) else trees
    labels = LabelSet.from_names(classes)
    if len(labels) < 2:
        raise InputError(f"A model needs at least two classes, but `classes` has only {labels}.")
    architecture = Architecture.from_mapping(vars(config))
    if composition is not None:
        architecture = architecture.replace(composition=CUSTOM)
    composition = architecture.resolve_composition(composition)
    vocabulary = vocabulary or Vocabulary().extend(
        forest.words, lowercase=config.lowercase, min_count=config.min_count
    )
    init_member = partial(
        init_params,
        composition=composition,
        dim=config.dim,
        n_words=len(vocabulary),
        n_outputs=len(labels),
        pretrained_dim=vectors.dim if vectors else 0,
    )
    if seed is None:
        seed = config.seed if isinstance(config, Config) else 0
    keys = derive_member_keys(seed, config.ensemble, INITIALISATION_STREAM)
    init_members = jax.jit(jax.vmap(lambda key_data: init_member(to_prng_key(key_data))))
    params = jax.tree.map(np.array, init_members(jax.device_put(keys, get_local_devices()[0])))
    readout, metadata = Readout(labels.neutral_index), {"starting_seed": int(seed)}
    return Model(architecture, composition, params, labels, readout, vocabulary, vectors, metadata)


def derive_member_keys(seed: int, n_members: int, stream: int) -> UInt32[np.ndarray, "members 2"]:
    """Return the PRNG key data of each member.

    Args:
        seed: The random seed.
        n_members: The ensemble size. A member's key does not depend on it.
        stream: `INITIALISATION_STREAM` or `TRAINING_STREAM`.
    """
    sequences = (np.random.SeedSequence([seed, stream, member]) for member in range(n_members))
    return np.array([sequence.generate_state(2) for sequence in sequences])
