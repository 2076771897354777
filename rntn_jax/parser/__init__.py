"""A small constituency parser: word features, span probabilities and CKY decoding."""

from rntn_jax.parser.parser import Parser

__all__ = ["Parser"]
