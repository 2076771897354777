import numpy as np

from rntn_jax.parser.sequence_packing import ROW_WIDTH, compute_context_lengths, pack_sentences


def test_each_sentence_is_contiguous_in_one_row_and_followed_by_an_empty_slot():
    lengths = np.append(np.random.default_rng(0).integers(1, 40, size=500), [ROW_WIDTH - 1, 1])
    sentence_ids = np.arange(1, len(lengths) + 1).repeat(lengths)
    rows = (
        pack_sentences(lengths, rows_per_batch=4)
        .scatter_values(sentence_ids)
        .reshape(-1, ROW_WIDTH)
    )
    for sentence_id, length in enumerate(lengths, start=1):
        row, slot = np.argwhere(rows == sentence_id)[0]
        assert rows[row, slot : slot + length + 1].tolist() == [sentence_id] * length + [0]
    assert (rows > 0).mean() > 0.85


def test_context_lengths_stop_at_sentence_boundaries():
    assert compute_context_lengths(np.array([3, 1])).tolist() == [[0, 3], [1, 2], [2, 1], [0, 1]]
