"""The pretrained word vectors of the "best" recipe. They use no labels and no dev or test text."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float
from sklearn.decomposition import PCA

from experiments.common.cache import get_or_create_cached_file
from experiments.datasets.imdb import load_reviews
from experiments.datasets.sources import SAMPLE
from experiments.datasets.sst import Treebank
from experiments.treebank.pretrained import cooccurrence, roberta
from rntn_jax.model.word_vectors import WordVectors
from rntn_jax.trees.vocabulary import Vocabulary

_WINDOW_DIM, _REVIEW_DIM, _ENCODER_DIM = 128, 48, 256
_N_FREQUENT_WORDS = 20_000


def build_word_vectors(treebank: Treebank, with_encoder: bool = True) -> WordVectors:
    """Build vectors from IMDB's training and unlabelled reviews.

    Args:
        treebank: The treebank whose training words must have a vector. If it is synthetic, only
            the synthetic reviews are used, so nothing is downloaded.
        with_encoder: Whether to append features from RoBERTa's input embeddings.

    Returns:
        The quantised vectors, in the order of `build_vectors_from_texts`.

    Raises:
        InputError: The reviews or RoBERTa cannot be obtained.
    """
    dataset = load_reviews(SAMPLE if treebank.is_synthetic else None)
    reviews = dataset.train.texts + dataset.unlabelled.texts
    treebank_words = list(dict.fromkeys(word.lower() for word in treebank.train.words))
    with_encoder &= not treebank.is_synthetic
    return WordVectors.quantise(*build_vectors_from_texts(reviews, treebank_words, with_encoder))


def build_vectors_from_texts(
    reviews: Sequence[str], required_words: Sequence[str], with_encoder: bool
) -> tuple[list[str], Float[np.ndarray, "words dim"]]:
    """Build word vectors from co-occurrence counts, or load them from the cache.

    Args:
        reviews: The raw texts to count co-occurrences in.
        required_words: Lower-case words that get a vector even if `reviews` lack them.
        with_encoder: Whether to add RoBERTa's words, and append features from its input embeddings.

    Returns:
        The words and their vectors. The most frequent words of `reviews` come first, then
        `required_words`, RoBERTa's words, and the remaining words of `reviews`.

    Raises:
        InputError: RoBERTa cannot be downloaded.
    """

    def write_vectors(path: Path) -> None:
        words, vectors = _compute_vectors(reviews, required_words, with_encoder)
        np.savez(path, words="\n".join(words), vectors=vectors)

    source_files = sorted(Path(__file__).parent.glob("*.py"))
    cache_key = [reviews, required_words, with_encoder, source_files]
    with np.load(get_or_create_cached_file("vectors.npz", cache_key, write_vectors)) as arrays:
        return arrays["words"].item().split("\n"), arrays["vectors"]


def _compute_vectors(
    reviews: Sequence[str], required_words: Sequence[str], with_encoder: bool
) -> tuple[list[str], Float[np.ndarray, "words dim"]]:
    # Download first, so that a failure is reported before the slow counting step.
    encoder = roberta.InputVectors.download() if with_encoder else None
    counts = cooccurrence.count_cooccurrences(reviews)
    frequent_words = counts.words[:_N_FREQUENT_WORDS]
    # RoBERTa's vocabulary adds general-domain words that film reviews lack.
    encoder_words = encoder.list_single_subword_words() if encoder else []
    words = list(dict.fromkeys([*frequent_words, *required_words, *encoder_words, *counts.words]))
    rows = Vocabulary(counts.words).encode(words)
    blocks = []
    for matrix, dim in (counts.by_window, _WINDOW_DIM), (counts.by_review, _REVIEW_DIM):
        vectors = _half_whiten_vectors(cooccurrence.factorise_counts(matrix, dim), dim)
        blocks.append(np.pad(vectors, ((1, 0), (0, 0)))[rows])  # row 0, for unknown words, is zero
    if encoder is not None:
        encoder_vectors = encoder.compute_mean_subword_vectors(words)
        blocks.append(_half_whiten_vectors(encoder_vectors, _ENCODER_DIM))
    return words, np.hstack(blocks).astype(np.float32)


def _half_whiten_vectors(
    vectors: Float[np.ndarray, "words input_dim"], max_components: int
) -> Float[np.ndarray, "words components"]:
    """Project `vectors` by PCA, and divide each component by the fourth root of its variance.

    PCA is fitted on the first `_N_FREQUENT_WORDS` rows, which end with a root mean square of 1.
    """
    frequent_vectors = vectors[:_N_FREQUENT_WORDS]
    n_components = min(max_components, *frequent_vectors.shape)
    pca = PCA(n_components, svd_solver="covariance_eigh").fit(frequent_vectors)
    components = pca.transform(vectors) / pca.explained_variance_.clip(1e-9) ** 0.25
    return components / components[:_N_FREQUENT_WORDS].std()
