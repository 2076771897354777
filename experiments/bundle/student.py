"""Training of the student tree network, and its compression to a small model file."""

from collections.abc import Set
from dataclasses import replace

import jax
import numpy as np
from sklearn.decomposition import PCA

from rntn_jax.model.ensemble import Model
from rntn_jax.model.word_vectors import WordVectors
from rntn_jax.runtime.cache import get_cache_directory
from rntn_jax.training.config import RECIPES, Config
from rntn_jax.training.initialisation import new_model
from rntn_jax.training.loop import train
from rntn_jax.training.progress import show_epoch_progress
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.vocabulary import UNKNOWN, Vocabulary

MASK_TOKEN = "<name>"  # in no vocabulary, so a masked word is encoded as the unknown word
CONFIG = RECIPES["best"].replace(
    ensemble=2,
    epochs=5,
    batch_size=96,
    learning_rate=0.05,
    word_learning_rate=0.05,
    l2=1e-5,
    dropout=0.15,
    averaging=0.3,
    min_count=3,
)
_N_WORDS, _VECTOR_DIM = 70_000, 96


def train_student(
    corpus: Corpus, dev_corpus: Corpus, vectors: WordVectors, config: Config
) -> Model:
    """Initialise and train a tree network.

    Args:
        corpus: The training data.
        dev_corpus: The validation data.
        vectors: Pretrained word vectors. Only their words, and tokens that start with a digit,
            such as ratings, get a trainable embedding.
        config: The architecture and the training settings.

    Returns:
        The trained model.
    """
    pretrained_words = set(vectors.vocabulary.words)
    words = (
        word
        for word in corpus.forest.words
        if word.lower() in pretrained_words or word[0].isdigit()
    )
    vocabulary = Vocabulary().extend(words, lowercase=True, min_count=config.min_count)
    initial_model = new_model(config, corpus, vectors=vectors, vocabulary=vocabulary)
    return train_model(initial_model, corpus, dev_corpus, config)


def train_model(model: Model, corpus: Corpus, dev_corpus: Corpus, config: Config) -> Model:
    """Train `model` with a progress bar, checkpointing to the cache until training finishes.

    Args:
        model: The initial model.
        corpus: The training data.
        dev_corpus: The validation data.
        config: The training settings.

    Returns:
        The trained model.
    """
    with show_epoch_progress(config.epochs, "Training the network") as report_epoch:
        training_result = train(
            model,
            config,
            corpus,
            dev_corpus,
            on_epoch=report_epoch,
            checkpoint_folder=get_cache_directory(),
        )
    training_result.discard_checkpoint()
    return training_result.model


def compress_word_vectors(
    model: Model, masked_words: Set[str], n_words: int = _N_WORDS, vector_dim: int = _VECTOR_DIM
) -> Model:
    """Merge all members' trained embeddings and pretrained vectors into one quantised table.

    Args:
        model: A model with pretrained vectors.
        masked_words: Words that get a zero vector, which makes them equal to the unknown word.
        n_words: The number of leading pretrained words to keep, besides the trained vocabulary.
        vector_dim: The number of principal components in the table.

    Returns:
        A model with an empty vocabulary, whose members each project the shared table.
    """
    assert model.vectors is not None and model.params.projection is not None
    words = list(
        dict.fromkeys([*model.vectors.vocabulary.words[:n_words], *model.vocabulary.words])
    )
    params, (codes, scales) = model.params, model.vectors.table
    unknown_embedding, rows = params.words[:, [UNKNOWN]], model.vectors.encode(words)
    trained_offsets = params.words[:, model.vocabulary.encode(words)] - unknown_embedding
    member_vectors = trained_offsets + (codes[rows] * scales[rows, None]) @ params.projection
    concatenated_vectors = np.hstack(list(member_vectors))
    # Adding the negated vectors makes the mean zero, so PCA keeps the unknown word at the origin.
    pca = PCA(vector_dim, svd_solver="covariance_eigh").fit(
        np.vstack([concatenated_vectors, -concatenated_vectors])
    )
    table = np.pad(pca.transform(concatenated_vectors), ((0, len(masked_words)), (0, 0)))
    shared_vectors = WordVectors.quantise(words + sorted(masked_words), table)
    dequantised_table = shared_vectors.table.codes * shared_vectors.table.scales[:, None]
    projection = np.linalg.pinv(dequantised_table[1 : 1 + len(words)]) @ member_vectors
    params = params._replace(words=unknown_embedding, projection=projection)
    return replace(model, params=params, vocabulary=Vocabulary(), vectors=shared_vectors)


def cast_to_float16(model: Model) -> Model:
    """Return `model` with its parameters in half precision."""
    return replace(model, params=jax.tree.map(lambda array: array.astype(np.float16), model.params))
