"""Class distributions of words, emoji and ratings, and the student's initial word vectors."""

from collections import Counter
from collections.abc import Callable, Sequence, Set

import emoji
import numpy as np
from jaxtyping import Float

from experiments.bundle.labelled_trees import LabelledTrees, sum_by_polarity
from experiments.bundle.source_datasets import SourceDatasets
from experiments.datasets.general_domain import NEUTRAL
from experiments.treebank.pretrained import build_vectors_from_texts
from rntn_jax.model.word_vectors import WordVectors
from rntn_jax.text import split_sentences
from rntn_jax.text.ptb_escaping import CLOSING_BRACKET, OPENING_BRACKET, escape_token
from rntn_jax.text.spelling_correction import is_elongated
from rntn_jax.text.tokeniser import is_emoji
from rntn_jax.trees.vocabulary import Vocabulary

SentimentLexicon = dict[str, Float[np.ndarray, " classes"]]  # token -> class distribution
NEUTRAL_DISTRIBUTION = np.array([0, 0.02, 0.96, 0.02, 0], np.float32)

_EMOTICONS = ":) :-) ;) ;-) :D :-D :P :( :-( <3"
# The teacher mislabels an emoji that has no context.
_EMOJI_PREFIXES = "My reaction :", "I got it today", "This place"
_GOLD_WEIGHT, _MIN_POLARITY_AGREEMENT = 0.6, 0.15
_MAX_NEUTRAL_PROBABILITY = 0.25
_N_WORDS_BEFORE_EMOJI = 20_000
# Interpolation knots, from a rating's fraction of the maximum score to a class index.
_RATING_TO_CLASS = (0.2, 0.4, 0.55, 0.7, 0.9), (0, 1, 2, 3, 4)


def build_word_lexicon(
    pseudo_labelled_trees: LabelledTrees, gold_trees: LabelledTrees, masked_words: Set[str]
) -> SentimentLexicon:
    """Combine each word's mean pseudo-label with its mean gold label.

    A pseudo-label depends on the word's context, so it is averaged over all occurrences. The gold
    label has the greater weight, but is ignored if the teacher gives its polarity a probability of
    at most `_MIN_POLARITY_AGREEMENT`: the treebank's annotators labelled "awful" as neutral.

    Args:
        pseudo_labelled_trees: The teacher's trees.
        gold_trees: The treebank's trees.
        masked_words: Proper nouns and identity terms. Those in lower case are labelled neutral,
            as are brackets.

    Returns:
        The class distribution of each lowercased word.
    """
    lexicon = _compute_mean_word_labels(pseudo_labelled_trees)
    for word, gold_label in _compute_mean_word_labels(gold_trees).items():
        pseudo_label = lexicon.get(word, gold_label)
        if sum_by_polarity(pseudo_label) @ sum_by_polarity(gold_label) > _MIN_POLARITY_AGREEMENT:
            lexicon[word] = _GOLD_WEIGHT * gold_label + (1 - _GOLD_WEIGHT) * pseudo_label
    neutral_words = [
        *filter(str.islower, masked_words),
        OPENING_BRACKET.lower(),
        CLOSING_BRACKET.lower(),
    ]
    return lexicon | dict.fromkeys(neutral_words, NEUTRAL_DISTRIBUTION)


def _compute_mean_word_labels(trees: LabelledTrees) -> SentimentLexicon:
    id_by_word: dict[str, int] = {}
    word_ids = np.array(
        [id_by_word.setdefault(word.lower(), len(id_by_word)) for word in trees.forest.words]
    )
    leaf_labels = trees.probabilities[trees.forest.is_word]
    label_sums = np.stack([np.bincount(word_ids, column) for column in leaf_labels.T], axis=1)
    mean_labels = (label_sums / label_sums.sum(axis=1, keepdims=True)).astype("f4")
    return dict(zip(id_by_word, mean_labels, strict=True))


def select_polar_entries(lexicon: SentimentLexicon) -> SentimentLexicon:
    """Return the entries of `lexicon` with a neutral probability below the maximum, 0.25."""
    return {
        word: label
        for word, label in lexicon.items()
        if sum_by_polarity(label)[NEUTRAL] < _MAX_NEUTRAL_PROBABILITY
    }


def build_rating_lexicon() -> SentimentLexicon:
    """Return the class distribution of each single-token rating out of 5 or 10, such as "8/10"."""
    lexicon = {}
    for max_score in 5, 10:
        for score in np.arange(0, max_score + 0.5, 0.5):
            mean_class = np.interp(score / max_score, *_RATING_TO_CLASS)
            density = np.exp(-(((np.arange(len(NEUTRAL_DISTRIBUTION)) - mean_class) / 0.6) ** 2))
            lexicon[escape_token(f"{score:g}/{max_score}")] = (density / density.sum()).astype("f4")
    return lexicon


def _list_emoji_tokens() -> list[str]:
    """Return the token of each emoticon and single-code-point emoji."""
    surface_forms = [*(text for text in emoji.EMOJI_DATA if len(text) == 1), *_EMOTICONS.split()]
    return [token for text in surface_forms if is_emoji(token := split_sentences(text)[0].words[0])]


def build_emoji_lexicon(
    label_fn: Callable[[list[list[str]]], LabelledTrees], pseudo_labelled_trees: LabelledTrees
) -> SentimentLexicon:
    """Estimate each emoji's class distribution from its name and the sentences that contain it.

    The Unicode name alone is often uninformative, as with "red heart".

    Args:
        label_fn: The teacher's `label_sentences`, which appends the name to each emoji.
        pseudo_labelled_trees: Each occurrence of an emoji here adds its sentence's label.

    Returns:
        The class distribution of each emoji and emoticon, keyed by its case-sensitive token.
    """
    emoji_tokens, forest = _list_emoji_tokens(), pseudo_labelled_trees.forest
    prefixed_trees = label_fn(
        [[*prefix.split(), token] for token in emoji_tokens for prefix in _EMOJI_PREFIXES]
    )
    prior_sums = prefixed_trees.root_probabilities.reshape(
        len(emoji_tokens), len(_EMOJI_PREFIXES), -1
    ).sum(axis=1)
    label_sums = dict(zip(emoji_tokens, prior_sums, strict=True))
    root_probabilities = pseudo_labelled_trees.root_probabilities
    tree_indices = np.arange(len(forest)).repeat(forest.lengths)
    for word_index, word in enumerate(forest.words):
        if word in label_sums:
            label_sums[word] += root_probabilities[tree_indices[word_index]]
    return {token: label_sum / label_sum.sum() for token, label_sum in label_sums.items()}


def build_initial_vectors(
    datasets: SourceDatasets, corpus_words: Sequence[str], masked_words: Set[str]
) -> WordVectors:
    """Build pretrained word vectors. An emoji's vector is the mean over the words of its name.

    Args:
        datasets: The source of the texts for the co-occurrence counts.
        corpus_words: The training tokens. Each word that occurs more than once gets a vector.
        masked_words: Words to omit. Elongated words are omitted too, so that a lookup falls back
            to the normalised form.

    Returns:
        Quantised vectors: the `_N_WORDS_BEFORE_EMOJI` most frequent words, the emoji, and then
        the remaining words.
    """
    word_counts = Counter(word.lower() for word in corpus_words)
    required_words = [word for word, count in word_counts.most_common() if count > 1]
    texts = datasets.general_domain_texts + datasets.film_reviews
    words, vectors = build_vectors_from_texts(
        texts, required_words, with_encoder=not datasets.is_synthetic
    )
    vocabulary = Vocabulary(words)

    emoji_tokens = _list_emoji_tokens()
    excluded_words = {*masked_words, *map(str.lower, emoji_tokens)}
    kept_rows = [
        row
        for row, word in enumerate(words)
        if word not in excluded_words and not is_elongated(word)
    ]
    padded_vectors = np.pad(vectors, ((1, 0), (0, 0)))
    emoji_names = (emoji.demojize(token, ("", "")).lower().split("_") for token in emoji_tokens)
    emoji_vectors = [padded_vectors[vocabulary.encode(name)].mean(axis=0) for name in emoji_names]
    frequent_rows, rare_rows = np.split(kept_rows, [_N_WORDS_BEFORE_EMOJI])
    ordered_words = [
        *(words[row] for row in frequent_rows),
        *map(str.lower, emoji_tokens),
        *(words[row] for row in rare_rows),
    ]
    return WordVectors.quantise(
        ordered_words, np.vstack([vectors[frequent_rows], emoji_vectors, vectors[rare_rows]])
    )
