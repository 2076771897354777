"""CKY decoding: the binary trees whose spans have the highest total score.

It runs in NumPy, vectorised over all sentences, so it needs neither padding nor compilation.
"""

import numpy as np
from jaxtyping import Float, Int


def decode_best_trees(
    scores: Float[np.ndarray, "sizes words"], lengths: Int[np.ndarray, "sentences"]
) -> Int[np.ndarray, "nodes"]:
    """Find each sentence's highest-scoring binary tree.

    Args:
        scores: Each span's score at [size - 1, start], where `start` indexes the words of all the
            sentences, concatenated.
        lengths: Each sentence's word count. Descending order is fastest.

    Returns:
        The number of words under each node, in preorder, as in `Forest.sizes`.
    """
    chart = _fill_chart(scores, lengths)
    n_gaps = chart.shape[1]
    node_sizes = np.zeros((2 * lengths - 1).sum(), np.int32)
    starts, sizes = np.cumsum(lengths) - lengths, lengths
    nodes = 2 * starts - np.arange(len(lengths))
    while True:  # top-down, one level of all the trees per iteration
        node_sizes[nodes] = sizes
        if not (is_phrase := sizes > 1).any():
            return node_sizes
        nodes, starts, sizes = nodes[is_phrase], starts[is_phrase], sizes[is_phrase]
        # A phrase with fewer split points than the largest repeats its last one.
        splits = np.minimum(np.arange(1, sizes.max())[:, None], sizes - 1)
        left_scores = chart.take(splits * n_gaps + starts)  # faster than a 2-D index
        right_scores = chart.take((sizes - splits) * n_gaps + starts + splits)
        left_sizes = 1 + (left_scores + right_scores).argmax(axis=0)
        nodes = np.concatenate([nodes + 1, nodes + 2 * left_sizes])
        starts = np.concatenate([starts, starts + left_sizes])
        sizes = np.concatenate([left_sizes, sizes - left_sizes])


def _fill_chart(
    scores: Float[np.ndarray, "sizes words"], lengths: Int[np.ndarray, "sentences"]
) -> Float[np.ndarray, "chart_sizes gaps"]:
    """Return each span's best subtree score at [size, start]; undefined across sentences."""
    ends = np.cumsum(lengths)
    # A second copy, indexed by [size, end], makes right children a slice, as left children are.
    start_chart, end_chart = np.zeros((2, lengths.max() + 1, ends[-1] + 1), scores.dtype)
    for size in range(1, len(start_chart)):
        last_end = ends[lengths >= size][-1]
        span_starts, span_ends = slice(last_end - size + 1), slice(size, last_end + 1)
        split_scores = start_chart[1:size, span_starts] + end_chart[size - 1 : 0 : -1, span_ends]
        best_scores = scores[size - 1, span_starts] + (split_scores.max(axis=0) if size > 1 else 0)
        start_chart[size, span_starts] = end_chart[size, span_ends] = best_scores
    return start_chart
