"""Ensemble training: settings, minibatches, the epoch loop, validation and checkpoints."""
