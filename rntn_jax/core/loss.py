"""The loss for class indices, class sets and probability vectors."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from rntn_jax.core.readout import MIN_PROBABILITY
from rntn_jax.trees.targets import SET_THRESHOLD, Targets

# The loss of one node or text, from its log-probabilities and its target distribution.
Loss = Callable[[Float[Array, "classes"], Float[Array, "classes"]], Float[Array, ""]]
_ClassMatrix = Float[Array, "classes items"]


def cross_entropy(
    log_probabilities: Float[Array, "classes"], target: Float[Array, "classes"]
) -> Float[Array, ""]:
    """Return the cross-entropy of `log_probabilities` under the distribution `target`."""
    return -(target * log_probabilities).sum()


def sum_losses(
    loss_fn: Loss, log_probabilities: _ClassMatrix, targets: Targets
) -> Float[Array, ""]:
    """Return the weighted sum of the losses of all items that have a target.

    Args:
        loss_fn: The loss of one item.
        log_probabilities: The predictions, with one column per item.
        targets: Each item's class index, class set or probability vector, and its weight.
    """
    n_classes, dtype = len(log_probabilities), log_probabilities.dtype
    if targets.values.ndim == 1:
        has_target = targets.values >= 0
        distributions = jax.nn.one_hot(targets.values, n_classes, dtype=dtype, axis=0)
    else:
        target_vectors = jnp.asarray(targets.values, dtype).T
        log_probabilities, target_vectors = _collapse_sets(log_probabilities, target_vectors)
        totals = target_vectors.sum(axis=0)
        has_target = totals > 0
        distributions = target_vectors / jnp.where(has_target, totals, 1)[None]
    # A custom loss, or its gradient, may be NaN or infinite for an all-zero target.
    distributions = jnp.where(has_target[None], distributions, 1 / n_classes)
    losses = jax.vmap(loss_fn, in_axes=1)(log_probabilities, distributions)
    if targets.weights is not None:
        losses *= targets.weights
    return jnp.where(has_target, losses, 0).sum()


def _collapse_sets(
    log_probabilities: _ClassMatrix, target_vectors: _ClassMatrix
) -> tuple[_ClassMatrix, _ClassMatrix]:
    """Replace each class set with its most probable class, so that a loss need not handle sets.

    With the set {0, 1}, the probabilities [.1, .5, .4] become [0, .6, .4], and the target class 1.
    """
    is_set = (target_vectors.sum(axis=0) > SET_THRESHOLD)[None]
    is_in_set = is_set & (target_vectors > 0)
    top_classes = jnp.where(is_in_set, log_probabilities, -jnp.inf).argmax(axis=0)
    is_top_class = is_set & jax.nn.one_hot(top_classes, len(target_vectors), dtype=bool, axis=0)
    # A logsumexp over an empty mask would have a NaN gradient.
    set_totals = jax.nn.logsumexp(log_probabilities, 0, keepdims=True, where=is_in_set | ~is_set)
    masked = jnp.where(is_in_set, jnp.log(MIN_PROBABILITY), log_probabilities)
    collapsed = jnp.where(is_top_class, set_totals, masked)
    return collapsed, jnp.where(is_set, is_top_class, target_vectors)
