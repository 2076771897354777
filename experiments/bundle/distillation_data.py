"""Training data for the parser and the tree network: pseudo-labelled, gold and synthetic trees."""

import random
from collections import Counter
from collections.abc import Set
from typing import NamedTuple

import numpy as np

from experiments.bundle import augmentation, identity_terms, template_generation
from experiments.bundle.labelled_trees import LabelledTrees
from experiments.bundle.sentence_sampling import sample_sentences
from experiments.bundle.sentiment_lexicon import (
    NEUTRAL_DISTRIBUTION,
    SentimentLexicon,
    build_emoji_lexicon,
    build_rating_lexicon,
    build_word_lexicon,
    select_polar_entries,
)
from experiments.bundle.source_datasets import POLARITY_CLASS_MASK, HeldOutTexts, SourceDatasets
from experiments.bundle.student import MASK_TOKEN
from experiments.bundle.teacher.labelling import Teacher
from experiments.datasets.detokenise import detokenise_sentence
from experiments.datasets.general_domain import LabelledTexts
from rntn_jax.parser import Parser
from rntn_jax.text import MAX_SENTENCE_WORDS, split_sentences
from rntn_jax.trees.corpus import Corpus
from rntn_jax.trees.forest import Forest
from rntn_jax.trees.targets import Targets

# The number of compound trees, and of sentences per template, per pseudo-labelled sentence.
_COMPOUND_FRACTION, _TEMPLATE_FRACTION = 0.14, 1 / 1_500
_N_HASHTAGS = 3_000
_N_GOLD_REPEATS, _N_PARSER_GOLD_REPEATS, _N_FACTUAL_REPEATS = 3, 12, 5
_ROOT_WEIGHT, _WORD_WEIGHT = 4, 0.2
# A gold phrase has weight 1. A pseudo-label has less, as it also depends on the phrase's context.
_PSEUDO_LABELLED_PHRASE_WEIGHT = 0.5
# A template's class is uncertain. Row i is the smoothed class distribution for class i.
_LABEL_SMOOTHING_MATRIX = np.array(
    [
        [0.55, 0.39, 0.04, 0.01, 0.01],
        [0.17, 0.7, 0.1, 0.02, 0.01],
        [0.01, 0.05, 0.88, 0.05, 0.01],
        [0.01, 0.02, 0.12, 0.7, 0.15],
        [0.01, 0.01, 0.04, 0.39, 0.55],
    ]
)


class DistillationData(NamedTuple):
    """The labelled trees and lexicons from which both students' training sets are built.

    Attributes:
        pseudo_labelled_trees: Unlabelled sentences, parsed and labelled by the teacher.
        factual_trees: The teacher's trees for DynaSent, with roots restricted to the gold polarity.
        compound_trees: Synthetic trees, composed of clauses from `pseudo_labelled_trees`.
        gold_trees: The treebank's training trees.
        lexicon: The class distribution of each word, emoji and rating.
        marker_lexicons: One lexicon for each category of marker: emoji, hashtag words and ratings.
        masked_words: Proper nouns and identity terms, which the network treats as unknown words.
        held_out_texts: Evaluation texts, which no synthetic sentence may match.
    """

    pseudo_labelled_trees: LabelledTrees
    factual_trees: LabelledTrees
    compound_trees: LabelledTrees
    gold_trees: LabelledTrees
    lexicon: SentimentLexicon
    marker_lexicons: list[SentimentLexicon]
    masked_words: Set[str]
    held_out_texts: HeldOutTexts

    @classmethod
    def from_datasets(
        cls, datasets: SourceDatasets, teacher: Teacher, seed: int
    ) -> "DistillationData":
        """Pseudo-label a sample of sentences, and derive the lexicons and compound trees.

        Args:
            datasets: The source texts and gold trees.
            teacher: The model that parses and labels the sentences.
            seed: The random seed for the compound trees.
        """
        pseudo_labelled_trees = teacher.label_sentences(sample_sentences(datasets))
        gold_trees = LabelledTrees.from_gold_trees(datasets.gold_trees)
        texts = datasets.general_domain_texts + datasets.film_reviews
        masked_words = identity_terms.find_words_to_mask(
            sentence.words for text in texts for sentence in split_sentences(text)
        )
        emoji_lexicon = build_emoji_lexicon(teacher.label_sentences, pseudo_labelled_trees)
        lexicon = build_word_lexicon(pseudo_labelled_trees, gold_trees, masked_words)
        lexicon |= build_rating_lexicon()
        lexicon |= {token.lower(): label for token, label in emoji_lexicon.items()}
        word_counts = Counter(filter(str.islower, pseudo_labelled_trees.forest.words))
        hashtag_lexicon = {
            word: lexicon[word]
            for word, _ in word_counts.most_common(_N_HASHTAGS)
            if word.isalpha()
        }
        marker_lexicons = [
            emoji_lexicon,
            select_polar_entries(emoji_lexicon),
            hashtag_lexicon,
            select_polar_entries(hashtag_lexicon),
            build_rating_lexicon(),
        ]
        n_compound_trees = round(_COMPOUND_FRACTION * len(pseudo_labelled_trees.forest))
        compound_trees = augmentation.generate_compound_trees(
            pseudo_labelled_trees, marker_lexicons, n_compound_trees, random.Random(seed)
        )
        compound_trees = _remove_held_out_trees(datasets.held_out_texts, compound_trees)
        factual_trees = _label_with_gold_polarities(teacher, datasets.factual_sentences)
        return cls(
            pseudo_labelled_trees,
            factual_trees,
            compound_trees,
            gold_trees,
            lexicon,
            marker_lexicons,
            masked_words,
            datasets.held_out_texts,
        )

    def build_parser_trees(self) -> Forest:
        """Return the parser's training trees, with the gold trees oversampled."""
        subsets = [
            self.pseudo_labelled_trees,
            self.factual_trees,
            self.compound_trees,
            *[self.gold_trees] * _N_PARSER_GOLD_REPEATS,
        ]
        return Forest.concatenate(subset.forest for subset in subsets)

    def build_network_corpus(self, parser: Parser, seed: int) -> Corpus:
        """Build the tree network's training corpus.

        Args:
            parser: The parser for the sentences that are generated from templates.
            seed: The random seed for the synthetic sentences.

        Returns:
            Trees with weighted soft targets. Each non-root leaf has its label from `lexicon`, and
            each of `masked_words` is replaced with `MASK_TOKEN`.
        """
        rng = random.Random(seed)
        template_trees = self._generate_template_trees(parser, rng)
        compound_template_trees = augmentation.generate_compound_trees(
            template_trees, self.marker_lexicons, len(template_trees.forest) // 4, rng
        )
        swapped_trees = augmentation.swap_identity_terms(self.pseudo_labelled_trees, rng)
        synthetic_trees = _remove_held_out_trees(
            self.held_out_texts,
            LabelledTrees.concatenate([template_trees, compound_template_trees, swapped_trees]),
        )
        subsets = [
            self.pseudo_labelled_trees,
            self.compound_trees,
            synthetic_trees,
            *[self.factual_trees] * _N_FACTUAL_REPEATS,
            *[self.gold_trees] * _N_GOLD_REPEATS,
        ]
        forest, probabilities = LabelledTrees.concatenate(subsets)

        index_by_word = {word: index for index, word in enumerate(set(forest.words))}
        word_labels = np.array(
            [self.lexicon.get(word.lower(), 0 * NEUTRAL_DISTRIBUTION) for word in index_by_word]
        )
        is_root = np.zeros(len(probabilities), bool)
        is_root[forest.roots] = True
        leaf_labels = word_labels.astype(np.float16)[[index_by_word[word] for word in forest.words]]
        probabilities[forest.is_word & ~is_root] = leaf_labels[~is_root[forest.is_word]]
        n_pseudo_labelled_nodes = len(self.pseudo_labelled_trees.probabilities)
        is_pseudo_labelled = np.arange(len(probabilities)) < n_pseudo_labelled_nodes
        node_type_weights = [
            np.float32(weight)
            for weight in (_ROOT_WEIGHT, _WORD_WEIGHT, _PSEUDO_LABELLED_PHRASE_WEIGHT)
        ]
        weights = np.select([is_root, forest.is_word, is_pseudo_labelled], node_type_weights, 1)
        masked_surface_forms = {
            word
            for word in index_by_word
            if word in self.masked_words or word.lower() in self.masked_words
        }
        words = [MASK_TOKEN if word in masked_surface_forms else word for word in forest.words]
        return Corpus.of(Forest.from_sizes(words, forest.sizes), Targets(probabilities, weights))

    def _generate_template_trees(self, parser: Parser, rng: random.Random) -> LabelledTrees:
        """Generate and parse sentences from the templates, with sentence-level labels only."""
        n_per_template = round(_TEMPLATE_FRACTION * len(self.pseudo_labelled_trees.forest)) + 1
        examples = template_generation.generate_sentences(
            self.pseudo_labelled_trees.forest.to_sentences(), self.lexicon, n_per_template, rng
        )
        sentences, labels = zip(*examples, strict=True)
        forest = parser.parse(sentences)
        probabilities = np.zeros((len(forest.sizes), len(_LABEL_SMOOTHING_MATRIX)), np.float16)
        return LabelledTrees(forest, probabilities).replace_sentence_labels(
            _LABEL_SMOOTHING_MATRIX[list(labels)]
        )


def _label_with_gold_polarities(teacher: Teacher, dataset: LabelledTexts) -> LabelledTrees:
    """Pseudo-label each text as one tree, renormalising its root over its gold polarity."""
    sentences = [
        [word for sentence in split_sentences(text) for word in sentence.words]
        for text in dataset.texts
    ]
    trees = teacher.label_sentences([words[:MAX_SENTENCE_WORDS] for words in sentences])
    class_scores = (trees.root_probabilities + 1e-3) * POLARITY_CLASS_MASK[dataset.labels]
    return trees.replace_sentence_labels(class_scores / class_scores.sum(axis=1, keepdims=True))


def _remove_held_out_trees(held_out_texts: HeldOutTexts, trees: LabelledTrees) -> LabelledTrees:
    keep_mask = [
        detokenise_sentence(words) not in held_out_texts for words in trees.forest.to_sentences()
    ]
    return trees.take(np.flatnonzero(keep_mask))
