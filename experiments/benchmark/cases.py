"""What the benchmark trains: models, and the trees that they are given."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from rntn_jax.trees.forest import Forest


class Case(NamedTuple):
    """One row of the benchmark.

    It is not a `Config`, because the PyTorch process must not import JAX.

    Attributes:
        trees: The name of the trees' shape, for `build_forest`.
        tree_fraction: The fraction of the treebank to use, which shortens the slow cases.
        fold: As in `Backend`.
    """

    composition: str = "rntn"
    rank: int | Literal["full"] = 5
    dim: int = 30
    batch_size: int = 30
    ensemble: int = 10
    trees: str = "treebank"
    tree_fraction: float = 1.0
    fold: Literal["xla", "pallas"] | None = None

    def __str__(self) -> str:
        rank = "" if self.composition == "lstm" else f" rank={self.rank}"
        fold = f" fold={self.fold}" if self.fold else ""
        return (
            f"{self.composition}{rank} d={self.dim} batch={self.batch_size} "
            f"members={self.ensemble} {self.trees}{fold}"
        )


class InitialState(NamedTuple):
    """One member's untrained weights, and each word's row, for the PyTorch baseline."""

    weights: dict[str, np.ndarray]
    word_ids: np.ndarray


QUICK_CASES: tuple[Case, ...] = (
    Case(),
    Case(ensemble=1),
    Case(rank="full", tree_fraction=0.2),
    Case(dim=100, tree_fraction=0.2),
    Case("lstm", dim=100, tree_fraction=0.2),
    Case("lstm", dim=100, batch_size=256, tree_fraction=0.3),
)
ALL_CASES = (
    *QUICK_CASES,
    Case(rank=0),
    Case("cp", 32, tree_fraction=0.5),
    Case("gated", 32, tree_fraction=0.5),
    Case("lstm", tree_fraction=0.5),
    Case("tensor_lstm", 32, dim=100, tree_fraction=0.2),
    Case(dim=300, tree_fraction=0.04),
    Case("lstm", dim=300, tree_fraction=0.04),
    Case(batch_size=256),
    Case("lstm", dim=100, ensemble=1, tree_fraction=0.5),
    Case("lstm", dim=300, batch_size=256, ensemble=1, tree_fraction=0.15),
    Case(trees="chains", tree_fraction=0.5),
    Case(trees="balanced", tree_fraction=0.5),
    Case(trees="500 words", tree_fraction=0.5),
    Case(trees="one 5,000 deep"),
    Case(trees="ten treebanks"),
)
GPU_CASES = (
    Case(fold="pallas"),
    Case(fold="xla"),
    Case(ensemble=1, fold="pallas"),
    Case(ensemble=100, fold="pallas"),
    Case("lstm", dim=100),
    Case("tensor_lstm", 16, dim=64),
    Case(rank="full"),
    Case("cp", 32),
    Case("gated", 32),
)


def build_forest(case: Case, treebank: Forest) -> Forest:
    """Return the words and labels of `treebank` in the number and shape that `case` specifies."""
    rng = np.random.default_rng(0)
    tree_count = max(1, round(case.tree_fraction * len(treebank)))
    forest = treebank[rng.permutation(len(treebank))[:tree_count]]
    match case.trees:
        case "chains":
            return _reshape_trees(forest, forest.lengths.tolist(), lambda size: 1)
        case "balanced":
            return _reshape_trees(forest, forest.lengths.tolist(), lambda size: size // 2)
        case "500 words":
            lengths = [500] * (len(forest.words) // 500)
            return _reshape_trees(forest, lengths, lambda size: int(rng.integers(1, size)))
        case "one 5,000 deep":
            return Forest.concatenate([forest, _reshape_trees(forest, [5000], lambda size: 1)])
        case "ten treebanks":
            return Forest.concatenate([forest] * 10)
    return forest


def _reshape_trees(
    forest: Forest, lengths: list[int], choose_left_size: Callable[[int], int]
) -> Forest:
    sizes, pending_sizes = [], lengths[::-1]
    while pending_sizes:
        sizes.append(size := pending_sizes.pop())
        if size > 1:
            left_size = choose_left_size(size)
            pending_sizes += size - left_size, left_size
    words = [forest.words[i % len(forest.words)] for i in range(sum(lengths))]
    return Forest(words, np.array(sizes, np.int32), np.resize(forest.labels, len(sizes)))
