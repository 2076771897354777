"""Raw text to batches of predictions. `pipeline` composes the stages in the other modules."""
