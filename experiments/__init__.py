"""Scripts that reproduce the two studies and go past them."""
