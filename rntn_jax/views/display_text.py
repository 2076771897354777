"""Formatting of texts and numbers for display: sanitised, truncated and without markup."""

from rntn_jax.results.predictions import Prediction, SentencePrediction
from rntn_jax.text import display
from rntn_jax.text.markup import strip_markup
from rntn_jax.views.escaping import sanitise_text

_MAX_WORD_LENGTH = 200


class SentenceDisplayText:
    """The surface forms of the words and phrases of `sentence`, without markup.

    Attributes:
        words: The surface form of each word, with a leading space if it has one in the text.
    """

    def __init__(self, sentence: SentencePrediction) -> None:
        self._tree, text = sentence.tree, sentence.text
        self.words = []
        previous_end = sentence.spans[0][0]
        for word, (start, end) in zip(self._tree.words, sentence.spans, strict=True):
            # In a pre-parsed tree, a word that looks like markup is literal text.
            if (surface_form := text[start:end]) != display(word):
                surface_form = strip_markup(surface_form).text
            separator = " " if strip_markup(text[previous_end:start]).text else ""
            self.words.append(separator + truncate_text(surface_form, _MAX_WORD_LENGTH))
            previous_end = end

    def format_phrase(self, node: int, max_length: int) -> str:
        """Return the text of `node`, truncated in the middle to `max_length` characters."""
        start = self._tree.starts[node]
        words = self.words[start : start + self._tree.sizes[node]]
        # Join only the words at each end, so that the cost is not quadratic in a deep tree.
        text = "".join(words[:max_length] + words[max_length:][-max_length:])
        return truncate_text(text.strip(), max_length)


def format_title(prediction: Prediction, max_length: int) -> str:
    """Return the text of `prediction`, truncated in the middle to `max_length` characters."""
    sentences = map(SentenceDisplayText, prediction.sentences)
    title = " ".join(sentence.format_phrase(0, max_length) for sentence in sentences)
    return truncate_text(title if prediction.sentences else prediction.text, max_length)


def describe_missing_label(prediction: Prediction) -> str:
    """Return a sentence that explains why `prediction` has no label."""
    reason = "Not in a language that the model reads" if prediction.is_foreign else "No words"
    return f"{reason}, so no prediction."


def truncate_text(text: str, max_length: int) -> str:
    """Sanitise `text`, replacing its middle with "…" if it is longer than `max_length`."""
    if len(text) > max_length:
        half_length = max(1, (max_length - 3) // 2)
        text = f"{text[:half_length].rsplit(' ', 1)[0]} … {text[-half_length:].split(' ', 1)[-1]}"
    return sanitise_text(text)


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as an integer percentage, or None as a dash."""
    return "–" if fraction is None else f"{fraction:.0%}"


def format_score(score: float | None) -> str:
    """Format `score` with a sign and two decimal places, or None as a dash."""
    return "–" if score is None else f"{score:+z.2f}".replace("-", "−")
