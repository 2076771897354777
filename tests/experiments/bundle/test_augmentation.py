import random

import numpy as np
import pytest

from experiments.bundle import augmentation, identity_terms, template_generation
from experiments.bundle.labelled_trees import LabelledTrees, sum_by_polarity
from rntn_jax import format_trees, parse_forest

ONE_HOT = np.eye(5, dtype=np.float32)
SOURCE_TREES = LabelledTrees.from_gold_trees(
    parse_forest(
        "(0 (0 (2 It) (0 broke)) (2 .))\n(4 (4 Great) (2 screen))\n(2 (2 It) (2 (2 came) (2 .)))\n"
        "(4 (2 Fine) (4 (2 but) (4 superb)))\n(4 (2 (2 Wow) (2 !)) (4 nice))"
    )
)
POLARITY_BY_LAST_WORD = {"broke": 0, "came": 1, "screen": 2}  # of each clause in SOURCE_TREES


@pytest.fixture(scope="module")
def compound_trees():
    marker_lexicon = {"😡": ONE_HOT[0], "win": ONE_HOT[4], "🚗": ONE_HOT[2]}
    trees = augmentation.generate_compound_trees(
        SOURCE_TREES, [marker_lexicon], 400, random.Random(0)
    )
    return [trees.take(index) for index in range(len(trees.forest))]


def get_polarities(tree):
    """Return each clause's polarity, and the root's, which is None if it has no label."""
    root_probabilities = sum_by_polarity(tree.root_probabilities[0])
    clause_polarities = [
        POLARITY_BY_LAST_WORD[word] for word in tree.forest.words if word in POLARITY_BY_LAST_WORD
    ]
    return clause_polarities, root_probabilities.argmax() if root_probabilities.any() else None


def test_joined_clauses_remain_constituents_and_keep_their_labels(compound_trees):
    for forest, probabilities in compound_trees:
        assert parse_forest(format_trees(forest)).sizes.tolist() == forest.sizes.tolist()
        assert not {"superb", "nice"} & set(forest.words)
        for node in np.flatnonzero(forest.sizes == 2):
            polarity = POLARITY_BY_LAST_WORD.get(forest.words[forest.starts[node] + 1])
            assert polarity is None or sum_by_polarity(probabilities[node]).argmax() == polarity
        last_words = {forest.words[start + 1] for start in forest.starts[forest.sizes == 2]}
        assert last_words >= POLARITY_BY_LAST_WORD.keys() & set(forest.words)


def test_clause_after_but_determines_root_polarity(compound_trees):
    contrasts = [get_polarities(tree) for tree in compound_trees if "but" in tree.forest.words]
    assert len({tuple(clause_polarities) for clause_polarities, _ in contrasts}) == 9
    for (first_polarity, second_polarity), root_polarity in contrasts:
        assert root_polarity == (
            None if second_polarity == 1 and first_polarity != 1 else second_polarity
        )


def test_marker_changes_polarity_of_neutral_sentences_only(compound_trees):
    for marker, marker_polarity in ("😡", 0), ("win", 2), ("🚗", 1):
        polarity_pairs = {
            (*clause_polarities, root_polarity)
            for tree in compound_trees
            if marker in tree.forest.words
            for clause_polarities, root_polarity in [get_polarities(tree)]
        }
        assert polarity_pairs == {(0, 0), (1, marker_polarity), (2, 2)}


def test_identity_term_is_swapped_within_its_category():
    trees = LabelledTrees.from_gold_trees(
        parse_forest(["(2 (2 a) (2 cat))", *["(1 (2 Muslim) (1 thief))"] * 30])
    )
    forest, probabilities = augmentation.swap_identity_terms(trees, random.Random(0))
    assert len(set(forest.words[::2])) > 5
    assert set(forest.words) <= {"thief", *identity_terms.IDENTITY_TERMS_BY_CATEGORY["religion"]}
    assert probabilities.argmax(axis=1).tolist() == [1, 2, 1] * 30


def test_proper_nouns_are_detected_by_capitalisation():
    lines = ["Saw Jamal and Grace with grace on Monday , and I saw Saw , saw , saw and saw"] * 2
    masked_words = identity_terms.find_words_to_mask(line.split() for line in lines)
    assert {"jamal", "Grace", "muslims", "gay"} <= masked_words
    assert not {"grace", "saw", "Saw", "monday", "i", "straight"} & masked_words


def test_template_slots_are_filled_with_corpus_words_of_matching_polarity():
    sentences = [f"The soup was {word} .".split() for word in ("vile", "icy", "tasty")] * 3
    lexicon = {"soup": ONE_HOT[2], "vile": ONE_HOT[0], "icy": ONE_HOT[2], "tasty": ONE_HOT[3]}
    examples = template_generation.generate_sentences(sentences, lexicon, 30, random.Random(0))
    labels = {" ".join(words).rstrip(" .!"): label for words, label in examples}
    assert (labels["Not vile"], labels["Not a tasty soup"]) == (3, 1)
    assert (labels["2\\/10"], labels["9\\/10"], labels["Five stars"]) == (0, 4, 4)
    assert not [text for text in labels if "icy" in text or "{" in text]
