"""Skip-gram word vectors (Mikolov et al., 2013), and two ways to pool them over a review."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import joblib
import numpy as np
from jaxtyping import Float
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from tqdm import tqdm

from experiments.baselines import cleaning
from experiments.baselines.tokenised import ReviewInput, to_tokenised
from experiments.common.cache import get_or_create_cached_file
from rntn_jax.errors import InputError

if TYPE_CHECKING:
    from gensim.models import KeyedVectors, Word2Vec

_WORDS_PER_CLUSTER = 5


@dataclass(frozen=True)
class SkipGram:
    """Skip-gram hyperparameters, named as the arguments of gensim's `Word2Vec`.

    Attributes:
        vector_size: The dimension of the vectors.
        window: The maximum distance between a word and a context word.
        epochs: The number of training epochs.
        negative: The number of negative samples per context word.
        min_count: The minimum number of occurrences for a word to get a vector.
        sample: The relative frequency above which a word is subsampled.
        alpha: The initial learning rate.
        seed: The random seed.
    """

    vector_size: int = 100
    window: int = 10
    epochs: int = 3
    negative: int = 3
    min_count: int = 20
    sample: float = 1e-4
    alpha: float = 0.05
    seed: int = 0


def train_skip_gram(reviews: ReviewInput, settings: SkipGram) -> "KeyedVectors":
    """Train word vectors on the sentences of the reviews, or load them from the cache.

    Args:
        reviews: Raw or tokenised reviews.
        settings: The hyperparameters.

    Returns:
        gensim's mapping from words to vectors.

    Raises:
        InputError: No word occurs at least `settings.min_count` times.
    """
    from gensim.models import KeyedVectors, Word2Vec

    texts = to_tokenised(reviews).texts
    corpus_file = get_or_create_cached_file(
        "sentences.txt",
        [texts, Path(cleaning.__file__)],
        lambda path: _write_sentences(texts, path),
    )

    def write_vectors(path: Path) -> None:
        model = Word2Vec(sg=1, workers=joblib.cpu_count(), **asdict(settings))
        model.build_vocab(corpus_file=str(corpus_file))
        if not len(model.wv):
            raise InputError(
                f"No word occurs at least {settings.min_count} times: "
                "too little text to train word vectors."
            )
        train_gensim_model(model, corpus_file, model.corpus_total_words)
        model.wv.save_word2vec_format(str(path), binary=True)

    vectors_path = get_or_create_cached_file(
        "skip-gram.bin", [corpus_file, settings], write_vectors
    )
    return KeyedVectors.load_word2vec_format(str(vectors_path), binary=True)


def _write_sentences(texts: list[str], path: Path) -> None:
    split_sentences = cleaning.build_sentence_splitter()
    with path.open("w", encoding="utf-8", newline="") as file:
        for text in tqdm(texts, "Splitting sentences", unit=" reviews", leave=False, disable=None):
            for sentence in split_sentences(text):
                print(*filter(cleaning.is_word, cleaning.split_tokens(sentence)), file=file)


def train_gensim_model(model: "Word2Vec", corpus_file: Path, n_words: int) -> None:
    """Train a gensim model in place, with a progress bar.

    Args:
        model: A `Word2Vec` or `Doc2Vec` whose vocabulary is built.
        corpus_file: A file with one sentence or document per line. gensim's worker threads run
            without the GIL only if they read from a file.
        n_words: The total number of tokens in `corpus_file`.
    """
    from gensim.models.callbacks import CallbackAny2Vec

    with tqdm(
        desc=type(model).__name__, total=model.epochs, unit=" epochs", leave=False, disable=None
    ) as progress:
        callback = CallbackAny2Vec()
        callback.on_epoch_end = lambda model: progress.update()
        model.train(
            corpus_file=str(corpus_file),
            total_examples=model.corpus_count,
            total_words=n_words,
            epochs=model.epochs,
            callbacks=[callback],
        )


class _WordVectorTransformer(TransformerMixin, BaseEstimator):
    """The base class of transformers that train word vectors in `fit`.

    `fit` raises `InputError` if no word other than a stop word is frequent enough.

    Args:
        settings: The skip-gram hyperparameters.
        unlabelled: Reviews to train on in addition to those passed to `fit`.
        stop_words: The words to exclude from the features. They are still used in training.

    Attributes:
        vocabulary_: The words that have a vector, excluding `stop_words`.
        vectors_: The unit vector of each word in `vocabulary_`.
    """

    def __init__(
        self,
        settings: SkipGram = SkipGram(),
        unlabelled: ReviewInput = (),
        stop_words: Collection[str] = cleaning.STOP_WORDS,
    ) -> None:
        self.settings = settings
        self.unlabelled = unlabelled
        self.stop_words = stop_words

    def fit(self, reviews: ReviewInput, labels: object = None) -> Self:
        corpus = to_tokenised(reviews) + to_tokenised(self.unlabelled)
        vectors = train_skip_gram(corpus, self.settings)
        self.vocabulary_ = [word for word in vectors.index_to_key if word not in self.stop_words]
        if not self.vocabulary_:
            raise InputError(
                f"Only stop words occur at least {self.settings.min_count} times: "
                "too little text to train word vectors."
            )
        # Without normalisation, the larger norms of rare words would dominate.
        self.vectors_ = normalize(vectors[self.vocabulary_])
        return self


class MeanVector(_WordVectorTransformer):
    """Transforms each review to the mean unit vector of its distinct words; 0 if none is known."""

    def transform(self, reviews: ReviewInput) -> Float[np.ndarray, "reviews dim"]:
        word_indicators = to_tokenised(reviews).count_tokens(self.vocabulary_).sign()
        return normalize(word_indicators, "l1") @ self.vectors_


class BagOfCentroids(_WordVectorTransformer):
    """Transforms reviews to sparse counts over k-means clusters of word vectors.

    Attributes:
        clusters_: The cluster index of each word in `vocabulary_`.
    """

    def fit(self, reviews: ReviewInput, labels: object = None) -> Self:
        super().fit(reviews)
        n_clusters = max(len(self.vocabulary_) // _WORDS_PER_CLUSTER, 1)
        # With this many clusters, k-means++ initialisation would take longer than the clustering.
        k_means = KMeans(n_clusters, init="random", n_init=1, random_state=self.settings.seed)
        self.clusters_ = k_means.fit_predict(self.vectors_)
        return self

    def transform(self, reviews: ReviewInput) -> sparse.csr_array:
        corpus = to_tokenised(reviews)
        # An unknown token has the id -1, which indexes the appended -1.
        token_clusters = np.append(self.clusters_, [-1])[corpus.encode_tokens(self.vocabulary_)]
        return corpus.count_by_column(token_clusters, self.clusters_.max() + 1)
