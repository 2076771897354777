"""A trained ensemble: its architecture, its word vectors, and prediction on trees."""
