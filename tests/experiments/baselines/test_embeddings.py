import numpy as np
import pytest

from experiments.baselines.doc2vec import DocumentVectors
from experiments.baselines.skip_gram import BagOfCentroids, MeanVector, SkipGram, train_skip_gram
from experiments.datasets.imdb import load_reviews
from rntn_jax.errors import InputError

pytestmark = pytest.mark.gensim
REVIEWS = load_reviews("sample").train.texts
SETTINGS = SkipGram(vector_size=8, sample=0)


def test_mean_vector_skips_stop_words_and_unknown_words():
    vectors = train_skip_gram(REVIEWS, SETTINGS)
    transformer = MeanVector(SETTINGS).fit(REVIEWS)
    mean_vectors = transformer.transform(["The good, good plot xyzzy", "xyzzy"])
    expected = vectors.get_mean_vector(["good", "plot"])
    np.testing.assert_allclose(mean_vectors[0], expected, atol=1e-6)
    assert not mean_vectors[1].any()


def test_centroids_count_the_known_words():
    transformer = BagOfCentroids(SETTINGS).fit(REVIEWS)
    counts = transformer.transform(["good good xyzzy", "the"]).toarray()
    assert counts.shape == (2, len(transformer.vocabulary_) // 5)
    cluster_index = transformer.clusters_[transformer.vocabulary_.index("good")]
    assert counts[0, cluster_index] == counts.sum() == 2


def test_the_skip_gram_cache_is_keyed_by_text_and_settings():
    assert "xyzzy" not in train_skip_gram(REVIEWS, SETTINGS)
    assert "xyzzy" in train_skip_gram(REVIEWS + ["xyzzy"] * 20, SETTINGS)
    assert train_skip_gram(REVIEWS, SkipGram(vector_size=4)).vector_size == 4


def test_an_inferred_vector_is_independent_of_its_batch():
    doc2vec = DocumentVectors(dim=8).fit(REVIEWS)
    weights_before_inference = doc2vec.model_.syn1neg.copy()
    batch_vectors = doc2vec.transform([*REVIEWS[:3], "xyzzy"])
    refitted = DocumentVectors(dim=8).fit(REVIEWS)
    np.testing.assert_array_equal(batch_vectors[2], refitted.transform([REVIEWS[2]])[0])
    np.testing.assert_array_equal(doc2vec.model_.syn1neg, weights_before_inference)
    assert batch_vectors[2].any()
    assert not batch_vectors[3].any()


@pytest.mark.parametrize("transformer_class", [MeanVector, DocumentVectors])
def test_too_little_text_raises_input_error(transformer_class):
    with pytest.raises(InputError, match="too little text"):
        transformer_class().fit(["Fine.", "Poor."])


@pytest.mark.parametrize(("n_unlabelled", "trains_on_labelled"), [(50, True), (200, False)])
def test_doc2vec_trains_on_labelled_reviews_only_if_unlabelled_are_fewer(
    n_unlabelled, trains_on_labelled
):
    labelled = [f"{review} xyzzy" for review in REVIEWS[:100]]
    doc2vec = DocumentVectors(dim=8, unlabelled=REVIEWS[100:][:n_unlabelled]).fit(labelled)
    assert ("xyzzy" in doc2vec.model_.wv) == trains_on_labelled
