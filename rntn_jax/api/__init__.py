"""The Python interface: prediction on raw text, evaluation and fitting."""
