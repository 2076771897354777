import numpy as np
from support import build_chain_tree

from rntn_jax import parse_forest
from rntn_jax.core.compositions import build_tree_lstm
from rntn_jax.core.fold import FoldOptions
from rntn_jax.core.level_fold import build_level_fold
from rntn_jax.model.batching import WordIds, iter_prediction_batches
from rntn_jax.runtime.backends import CPU


def test_only_deep_trees_get_narrow_levels():
    forest = parse_forest("\n".join(map(build_chain_tree, [5, 1000, 64])))
    word_ids = np.zeros(len(forest.words), np.int32)
    fold = build_level_fold(build_tree_lstm(), 2, FoldOptions())
    batches = list(iter_prediction_batches(fold, forest, WordIds(word_ids, word_ids), CPU))
    layouts = [(batch.schedule.width, int(batch.schedule.n_levels)) for batch in batches]
    assert layouts == [(CPU.level_width, 63), (8, 999)]
    nodes = np.concatenate([batch.nodes for batch in batches])
    assert sorted(nodes[nodes >= 0]) == list(range(len(forest.sizes)))
