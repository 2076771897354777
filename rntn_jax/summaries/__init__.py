"""Topics, groups and quotes, computed from predictions. `pipeline` is the entry point."""
