"""Word segmentation of hashtags."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise

from rntn_jax.text.sentences import MAX_SENTENCE_WORDS, Sentence
from rntn_jax.text.tokeniser import tokenise

RankLookup = Callable[[str], int | None]
_Token = tuple[str, tuple[int, int]]  # a word and its span

_NEGATIONS = {"dont", "doesnt", "didnt", "cant", "couldnt", "wont", "wouldnt", "isnt", "wasnt"}
_CAMEL_CASE_SEGMENT = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_MAX_HASHTAG_LENGTH = 40
_SPLIT_PENALTY = 2.5
_SHORT_WORD_RANK_LIMIT = 500  # a rarer word of one or two letters is probably part of a name


def split_hashtags(sentence: Sentence, get_rank: RankLookup) -> Sentence:
    """Split hashtags such as "#WorstDayEver" and "#worstdayever" into words.

    Args:
        sentence: A sentence from `split_sentences`.
        get_rank: Returns the frequency rank of a lower-case word, from 1, or None if it is unknown.

    Returns:
        The sentence with each multi-word hashtag replaced by its words, or `sentence` unchanged if
        the result would exceed `MAX_SENTENCE_WORDS`.
    """
    if "#" not in sentence.words:
        return sentence
    tokens: list[_Token] = []
    for i, (word, (start, end)) in enumerate(zip(*sentence, strict=True)):
        is_hashtag = i > 0 and sentence.words[i - 1] == "#" and sentence.spans[i - 1][1] == start
        is_hashtag &= word.isascii() and end - start == len(word) <= _MAX_HASHTAG_LENGTH
        hashtag_tokens = list(_tokenise_hashtag(word, start, get_rank)) if is_hashtag else []
        if len(hashtag_tokens) > 1:
            # Replace "#", which the parser would attach to the first word, as in "# not".
            tokens[-1:] = hashtag_tokens
        else:
            tokens.append((word, (start, end)))
    split_sentence = Sentence([word for word, _ in tokens], [span for _, span in tokens])
    return split_sentence if len(tokens) <= MAX_SENTENCE_WORDS else sentence


def _tokenise_hashtag(hashtag: str, offset: int, get_rank: RankLookup) -> Iterator[_Token]:
    """Yield the treebank tokens of `hashtag`, with their spans shifted by `offset`."""
    for segment in _CAMEL_CASE_SEGMENT.finditer(hashtag):
        lengths = _compute_word_lengths(segment[0].lower(), get_rank)
        for word_start, word_end in pairwise(accumulate(lengths, initial=segment.start())):
            (paragraph,) = tokenise(hashtag[word_start:word_end])
            for token, (start, end) in zip(paragraph.words, paragraph.spans, strict=True):
                yield token, (offset + word_start + start, offset + word_start + end)


def _compute_word_lengths(text: str, get_rank: RankLookup) -> list[int]:
    """Return the word lengths in the most probable segmentation of `text` under Zipf's law.

    `text` stays unsegmented if it is a known word, or is not a concatenation of known words.
    """

    def get_word_rank(word: str) -> int | None:
        return get_rank("not" if word in _NEGATIONS else word)

    # The minimum cost of each prefix, and the word lengths that achieve it, by prefix length.
    best_by_length: dict[int, tuple[float, list[int]]] = {0: (0, [])}
    for end in range(1, len(text) + 1):
        candidates = [
            (cost + _SPLIT_PENALTY + math.log(rank), [*lengths, end - start])
            for start, (cost, lengths) in best_by_length.items()
            if (rank := get_word_rank(text[start:end]))
            and (end - start > 2 or rank < _SHORT_WORD_RANK_LIMIT)
        ]
        if candidates:
            best_by_length[end] = min(candidates)
    is_compound = len(text) in best_by_length and not get_word_rank(text)
    return best_by_length[len(text)][1] if is_compound else [len(text)]
