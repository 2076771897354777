"""The entry point of `python -m rntn_jax`."""

from rntn_jax.cli import main

main()
