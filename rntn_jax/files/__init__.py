"""Readers and writers for tables, model files and word vectors."""
