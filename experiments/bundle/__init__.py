"""The distillation pipeline that builds the bundled model."""
