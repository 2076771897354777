"""Binary trees as flat arrays, their bracketed format, and vocabularies. NumPy only."""
