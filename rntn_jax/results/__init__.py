"""Result types: predictions and summaries as plain data, with no model and no callback.

Each display method delegates to `rntn_jax.views`, which imports a renderer only on first use.
"""
