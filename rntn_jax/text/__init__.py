"""Tokenisation of raw text into sentences of treebank tokens with character offsets.

This package uses only the standard library.
"""

from rntn_jax.text.ptb_escaping import display
from rntn_jax.text.sentences import MAX_SENTENCE_WORDS, Sentence, split_sentences

__all__ = ["MAX_SENTENCE_WORDS", "Sentence", "display", "split_sentences"]
