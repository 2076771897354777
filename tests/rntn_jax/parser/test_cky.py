import numpy as np

from rntn_jax.parser.cky import decode_best_trees


def enumerate_trees(scores, start, size):
    """Yield each binary tree over a span, as its total score and its sizes in preorder."""
    span_score = scores[size - 1, start]
    if size == 1:
        yield span_score, [1]
    for left_size in range(1, size):
        for left_score, left_sizes in enumerate_trees(scores, start, left_size):
            for right_score, right_sizes in enumerate_trees(
                scores, start + left_size, size - left_size
            ):
                yield span_score + left_score + right_score, [size, *left_sizes, *right_sizes]


def test_decoding_matches_brute_force_search():
    rng = np.random.default_rng(0)
    for _ in range(30):
        lengths = rng.integers(1, 9, size=rng.integers(1, 6))
        scores = rng.normal(size=(8, lengths.sum()))
        spans = zip(np.cumsum(lengths) - lengths, lengths, strict=True)
        expected = [size for span in spans for size in max(enumerate_trees(scores, *span))[1]]
        assert decode_best_trees(scores, lengths).tolist() == expected
