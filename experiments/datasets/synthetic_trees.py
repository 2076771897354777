"""Synthetic sentiment trees from a small grammar with negation and contrast."""

import random
from typing import NamedTuple

from rntn_jax.trees.brackets import parse_forest
from rntn_jax.trees.forest import Forest

_NEUTRAL_LABEL = 2
_ADJECTIVES_BY_LABEL = (
    ("awful", "dreadful", "unbearable", "worthless"),
    ("dull", "slow", "clumsy", "thin"),
    ("long", "familiar", "quiet", "recent"),
    ("good", "warm", "funny", "clever"),
    ("superb", "wonderful", "brilliant", "stunning"),
)
_NOUNS = ("film", "plot", "cast", "score", "ending", "script", "dialogue", "pacing")
# The label of a modified phrase, indexed by the label of the phrase without the modifier.
_LABEL_MAP_BY_MODIFIER = {"very": (0, 0, 2, 4, 4), "not": (2, 3, 2, 1, 1)}


class _Phrase(NamedTuple):
    label: int
    brackets: str


def generate_synthetic_trees(n_trees: int, seed: int) -> Forest:
    """Generate `n_trees` trees with a five-class label on every node, determined by `seed`."""
    rng = random.Random(seed)
    return parse_forest(_generate_sentence(rng).brackets for _ in range(n_trees))


def _build_leaf(word: str, label: int = _NEUTRAL_LABEL) -> _Phrase:
    return _Phrase(label, f"({label} {word})")


def _build_parent(label: int, left: _Phrase, right: _Phrase) -> _Phrase:
    return _Phrase(label, f"({label} {left.brackets} {right.brackets})")


def _generate_clause(rng: random.Random) -> _Phrase:
    label = rng.randrange(len(_ADJECTIVES_BY_LABEL))
    complement = _build_leaf(rng.choice(_ADJECTIVES_BY_LABEL[label]), label)
    for modifier, label_map in _LABEL_MAP_BY_MODIFIER.items():
        if rng.random() < 0.3:
            label = label_map[label]
            complement = _build_parent(label, _build_leaf(modifier), complement)
    subject = _build_parent(_NEUTRAL_LABEL, _build_leaf("the"), _build_leaf(rng.choice(_NOUNS)))
    predicate = _build_parent(label, _build_leaf("is"), complement)
    return _build_parent(label, subject, predicate)


def _generate_sentence(rng: random.Random) -> _Phrase:
    clause = _generate_clause(rng)
    if rng.random() < 0.4:  # "X but Y" has the label of Y
        left = _build_parent(clause.label, clause, _build_leaf("but"))
        right = _generate_clause(rng)
        clause = _build_parent(right.label, left, right)
    return _build_parent(clause.label, clause, _build_leaf("."))
