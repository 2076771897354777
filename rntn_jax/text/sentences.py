"""Sentence segmentation."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from rntn_jax.text.markup import strip_markup
from rntn_jax.text.ptb_escaping import CLOSING_BRACKET, OPENING_BRACKET
from rntn_jax.text.tokeniser import TITLES, Paragraph, is_emoji, tokenise

MAX_SENTENCE_WORDS = 64

_NON_FINAL_ABBREVIATIONS = {f"{title}." for title in TITLES.split("|")} | {"e.g.", "i.e."}
_CLOSING_DELIMITERS = {"''", "'", CLOSING_BRACKET}
_OPENING_DELIMITERS = {"``", "`", OPENING_BRACKET}
_CONTINUATION_TOKENS = {",", ";", ":", "--", ".", "!", "?", "'s"}
_SENTENCE_STARTERS = {"The", "This", "It", "I", "He", "She", "They", "We", "There", "But", "If"}
_SPLIT_PRIORITY = {";": 2, ":": 2, "--": 2, "...": 2, "!": 2, "?": 2, ",": 1}


class Sentence(NamedTuple):
    """A tokenised sentence.

    Attributes:
        words: The PTB-escaped tokens, in their original case.
        spans: The [start, end) character offsets of each token in the original text.
    """

    words: list[str]
    spans: list[tuple[int, int]]


def split_sentences(text: str) -> list[Sentence]:
    """Strip the markup from a raw text, tokenise it, and segment it into sentences.

    >>> [sentence.words for sentence in split_sentences("Dr. No isn't bad.<br />See it!")]
    [['Dr.', 'No', 'is', "n't", 'bad', '.'], ['See', 'it', '!']]

    Args:
        text: Raw text, which may contain HTML.

    Returns:
        The sentences, each of 1 to `MAX_SENTENCE_WORDS` tokens. Longer sentences are split.
    """
    plain_text = strip_markup(text)
    sentences: list[Sentence] = []
    for paragraph in tokenise(plain_text.text):
        words, spans = paragraph.words, plain_text.to_original_spans(paragraph.spans)
        for start, end in pairwise([0, *_find_sentence_boundaries(paragraph), len(words)]):
            for segment_end in _find_segment_ends(words, start, end):
                sentence = Sentence(words[start:segment_end], spans[start:segment_end])
                _append_sentence(sentences, sentence)
                start = segment_end
    return sentences


def _append_sentence(sentences: list[Sentence], sentence: Sentence) -> None:
    """Append `sentence`, or merge it into the previous sentence if either is a single emoji.

    As a separate sentence, an emoji would have a full sentence's weight in the text's prediction.
    """
    if sentences:
        words, spans = sentences[-1]
        has_single_emoji = _is_single_emoji(words) or _is_single_emoji(sentence.words)
        if has_single_emoji and len(words) + len(sentence.words) <= MAX_SENTENCE_WORDS:
            sentences[-1] = Sentence(words + sentence.words, spans + sentence.spans)
            return
    sentences.append(sentence)


def _is_single_emoji(words: list[str]) -> bool:
    return len(words) == 1 and is_emoji(words[0])


def _find_sentence_boundaries(paragraph: Paragraph) -> Iterator[int]:
    """Yield the index of the first token of every sentence except the first."""
    words, start = paragraph.words, 0
    for index in paragraph.terminator_indices:
        end = index + 1
        while end < len(words) and words[end] in _CLOSING_DELIMITERS:
            end += 1
        if index == start or end == len(words) or words[end] in _CONTINUATION_TOKENS:
            continue
        next_word = words[min(end + (words[end] in _OPENING_DELIMITERS), len(words) - 1)]
        if _is_boundary(words[start], words[index], next_word, is_enclosed=end > index + 1):
            yield end
            start = end


def _is_boundary(first_word: str, terminator: str, next_word: str, *, is_enclosed: bool) -> bool:
    """Return whether `terminator` ends the sentence that starts with `first_word`.

    `is_enclosed` is true if a closing quote or bracket follows `terminator`.
    """
    if terminator == "." and not is_enclosed:
        return True
    if terminator == "..." or terminator[0].isalpha():  # equally frequent in mid-sentence
        return next_word in _SENTENCE_STARTERS and terminator not in _NON_FINAL_ABBREVIATIONS
    # A lower-case `next_word` continues the sentence, as in "Airplane! is funny", unless
    # `first_word` shows that the author does not capitalise sentences.
    return not next_word[0].islower() or (first_word[0].islower() and not is_enclosed)


def _find_segment_ends(words: list[str], start: int, end: int) -> Iterator[int]:
    """Yield the end index of each segment of the sentence `words[start:end]`.

    While the remainder exceeds `MAX_SENTENCE_WORDS`, a segment of at least half that length is
    split off: after the last clause separator, else after the last comma, else at the limit.
    """
    while end - start > MAX_SENTENCE_WORDS:
        max_end = min(start + MAX_SENTENCE_WORDS, end - 4)  # so the remainder is never only "."
        candidates = range(max_end, start + MAX_SENTENCE_WORDS // 2 - 1, -1)
        start = max(candidates, key=lambda index: _SPLIT_PRIORITY.get(words[index - 1], 0))
        yield start
    yield end
