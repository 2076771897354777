"""Paragraph vectors (Le and Mikolov, 2014), in the distributed bag-of-words form."""

import copy
import tempfile
from pathlib import Path
from typing import Self

import joblib
import numpy as np
from jaxtyping import Float
from sklearn.base import BaseEstimator, TransformerMixin

from experiments.baselines.skip_gram import train_gensim_model
from experiments.baselines.threads import map_in_threads
from experiments.baselines.tokenised import ReviewInput, TokenisedReviews, to_tokenised
from experiments.common.cache import get_or_create_cached_file
from rntn_jax.errors import InputError

_MIN_DOCUMENT_FREQUENCY = 10
_TRAINING_LEARNING_RATE = 0.05
# One rate per inference pass. At higher rates, a review's last few tokens dominate its vector.
_INFERENCE_LEARNING_RATES = np.linspace(0.015, 0.003, 5)
_REVIEWS_PER_CHUNK = 500


class DocumentVectors(TransformerMixin, BaseEstimator):
    """Transforms each review to a vector that predicts its distinct tokens.

    A classifier needs the same feature distribution in training and at prediction time, and the
    model gives larger norms to the reviews that it was trained on. So every vector is inferred
    with the model frozen, and `fit` trains on `unlabelled` alone, unless it has fewer reviews
    than the labelled set. `fit` raises `InputError` if no token is frequent enough.

    Args:
        dim: The dimension of the vectors.
        epochs: The number of training epochs.
        unlabelled: Unlabelled reviews to train on.
        seed: The random seed of training and inference.

    Attributes:
        model_: The trained gensim `Doc2Vec`.
    """

    def __init__(
        self, dim: int = 128, epochs: int = 16, unlabelled: ReviewInput = (), seed: int = 0
    ) -> None:
        self.dim = dim
        self.epochs = epochs
        self.unlabelled = unlabelled
        self.seed = seed

    def fit(self, reviews: ReviewInput, labels: object = None) -> Self:
        from gensim.models import Doc2Vec

        labelled, corpus = to_tokenised(reviews), to_tokenised(self.unlabelled)
        if len(corpus) < len(labelled):
            corpus = labelled + corpus
        document_frequencies = corpus.count_tokens(corpus.vocabulary).count_nonzero(axis=0).tolist()
        frequency_by_token = {
            token: frequency
            for token, frequency in zip(corpus.vocabulary, document_frequencies, strict=True)
            if frequency >= _MIN_DOCUMENT_FREQUENCY
        }
        if not frequency_by_token:
            raise InputError(
                f"No word occurs in at least {_MIN_DOCUMENT_FREQUENCY} reviews: "
                "too little text to train doc2vec."
            )
        settings = {
            "dm": 0,
            "vector_size": self.dim,
            "epochs": self.epochs,
            "seed": self.seed,
            "sample": 0,
            "alpha": _TRAINING_LEARNING_RATE,
            "min_count": _MIN_DOCUMENT_FREQUENCY,
        }
        model = self.model_ = Doc2Vec(workers=joblib.cpu_count(), **settings)
        model.dv.index_to_key = list(range(len(corpus)))  # sets the tags without a slow corpus scan
        model.build_vocab_from_freq(frequency_by_token, corpus_count=len(corpus))

        def write_output_weights(path: Path) -> None:
            with tempfile.TemporaryDirectory() as directory:
                corpus_file = Path(directory, "corpus.txt")
                lines = (" ".join(_get_unique_tokens(corpus, i)) + "\n" for i in range(len(corpus)))
                corpus_file.write_text("".join(lines), encoding="utf-8", newline="")
                train_gensim_model(model, corpus_file, sum(document_frequencies))
            np.save(path, model.syn1neg)

        cache_key = [_get_cache_key(corpus), settings]
        weights_path = get_or_create_cached_file("doc2vec.npy", cache_key, write_output_weights)
        model.syn1neg = np.load(weights_path)
        return self

    def transform(self, reviews: ReviewInput) -> Float[np.ndarray, "reviews dim"]:
        from gensim.models.doc2vec_inner import train_document_dbow

        corpus = to_tokenised(reviews)
        vectors = np.zeros((len(corpus), self.dim), np.float32)

        def infer_chunk(start: int) -> None:
            # gensim's `infer_vector` initialises from a hash that differs between processes, and
            # its result depends on earlier calls. This initialises to 0 and reseeds per review.
            model = copy.copy(self.model_)
            model.random = np.random.RandomState()
            for i in range(start, min(start + _REVIEWS_PER_CHUNK, len(corpus))):
                model.random.seed(self.seed)
                tokens = _get_unique_tokens(corpus, i)
                for learning_rate in _INFERENCE_LEARNING_RATES:
                    train_document_dbow(
                        model,
                        tokens,
                        [0],
                        learning_rate,
                        learn_words=False,
                        learn_hidden=False,
                        doctag_vectors=vectors[i : i + 1],
                    )

        def write_vectors(path: Path) -> None:
            chunk_starts = range(0, len(corpus), _REVIEWS_PER_CHUNK)
            map_in_threads(infer_chunk, chunk_starts, "Inferring vectors")
            np.save(path, vectors)

        cache_key = [
            _get_cache_key(corpus),
            [
                self.model_.wv.index_to_key,
                self.model_.syn1neg,
                self.seed,
                _INFERENCE_LEARNING_RATES,
            ],
        ]
        return np.load(get_or_create_cached_file("inferred.npy", cache_key, write_vectors))


def _get_unique_tokens(corpus: TokenisedReviews, review_index: int) -> list[str]:
    token_ids = corpus.token_ids[corpus.offsets[review_index] : corpus.offsets[review_index + 1]]
    return [corpus.vocabulary[token_id] for token_id in dict.fromkeys(token_ids.tolist())]


def _get_cache_key(corpus: TokenisedReviews) -> object:
    return corpus.vocabulary, corpus.token_ids, corpus.offsets
