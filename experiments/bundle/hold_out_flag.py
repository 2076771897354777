"""The --hold_out flag, which excludes test texts from the bundled model's and teacher's data."""

from pathlib import Path

from absl import flags

from rntn_jax.files.tables import read_rows

_HOLD_OUT = flags.DEFINE_multi_string(
    "hold_out", [], "A file of evaluation texts to exclude from the training data."
)


def read_held_out_texts() -> list[str]:
    """Return the texts of all the files that --hold_out names."""
    return [row.text for path in _HOLD_OUT.value for row in read_rows(Path(path))]
