"""Dataset downloads and loaders, and synthetic datasets for offline use."""
