"""Training on a user's labels, as stages that `fit` and `fit_trees` run in this order.

1. `options`: validate the arguments and resolve the `Config`.
2. `training_data`: build a labelled corpus and its label set.
3. `holdout`: split it into class-weighted training and held-out corpora.
4. `transfer`: build the initial model, with a vocabulary from `pii_filter`, for `train`.
5. `weight_interpolation`: retain as much of the update as the validation scores allow.
"""
