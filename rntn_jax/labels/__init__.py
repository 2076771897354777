"""Label sets, their inference from data, and classification metrics."""
