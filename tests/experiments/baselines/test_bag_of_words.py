import numpy as np
import pytest
from scipy import sparse

from experiments.baselines.bag_of_words import (
    TfIdf,
    TopWords,
    WordCounts,
    WordRow,
    compute_difference,
    compute_ndsi,
    word_tables,
)


@pytest.mark.parametrize(
    ("positive_count", "negative_count", "expected_difference", "expected_ndsi"),
    [
        (246, 2436, 2190, 0.745),  # worst
        (94, 1351, 1257, 0.739),  # waste
        (0, 620, 620, 0.708),  # poorly
        (0, 618, 618, 0.707),  # lame, which the slide misprints as .691
        (159, 1441, 1282, 0.691),  # awful
        (0, 498, 498, 0.660),  # mess
    ],
)
def test_ndsi_matches_koos_published_table(
    positive_count, negative_count, expected_difference, expected_ndsi
):
    assert compute_difference(positive_count, negative_count) == expected_difference
    assert compute_ndsi(positive_count, negative_count) == pytest.approx(expected_ndsi, abs=5e-4)


def test_tfidf_matches_a_worked_example():
    tfidf = TfIdf().fit(sparse.csr_array([[2, 1, 0, 0], [1, 0, 0, 0], [1, 3, 5, 0], [4, 0, 0, 0]]))
    weighted = tfidf.transform(sparse.csr_array([[7, 3, 2, 9]]))
    np.testing.assert_allclose(weighted.toarray(), [[0, 3 * np.log(2), 2 * np.log(4), 0]], 1e-6)


def test_only_training_words_are_counted():
    vectoriser = WordCounts().fit(["The plot is not good, good!"])
    assert vectoriser.vocabulary_ == ["good", "not", "plot"]
    assert vectoriser.transform(["good new GOOD plot"]).toarray().tolist() == [[2, 0, 1]]
    assert "the" in WordCounts(stop_words=()).fit(["The plot"]).vocabulary_


def test_top_words_selects_columns_by_score_fn():
    counts, labels = sparse.csr_array([[9.0, 0, 1], [9, 5, 1]]), np.array([0, 1])
    assert TopWords(n_words=1).fit_transform(counts, labels).toarray().tolist() == [[9], [9]]
    assert TopWords(compute_ndsi, 1).fit_transform(counts, labels).toarray().tolist() == [[0], [5]]


def test_word_tables_rank_by_each_score():
    tables = word_tables(["film film dull dull dull", "film film film fun"], np.array([0, 1]), 1)
    assert tables == {
        "frequency": [WordRow("film", 3, 2, 5)],
        "difference": [WordRow("dull", 0, 3, 3)],
        "ndsi": [WordRow("dull", 0, 3, pytest.approx(3 / 259))],
    }
