"""Identifies custom functions by their outputs on fixed inputs, as they have no stable name.

Other hardware may round differently. The fingerprint then changes, and the run restarts instead
of resuming, which is the safe failure mode.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float

from rntn_jax.core.composition import Composition, CompositionParams
from rntn_jax.core.loss import Loss
from rntn_jax.core.network import Params
from rntn_jax.model.composition_fingerprint import compute_composition_fingerprint

_N_SAMPLES = 16


def fingerprint_composition(
    composition: Composition, params: CompositionParams, dim: int
) -> object:
    """Return the states that a composition computes from fixed inputs and parameters.

    Args:
        composition: The cell.
        params: One member's parameters. Only their shapes are used, because initial values may
            be zeros, which would mask a difference between cells.
        dim: The size of a word vector.
    """
    fixed_params = jax.tree.map(lambda array: 0.3 * _draw_fixed_noise(array.shape), params)
    return compute_composition_fingerprint(composition, fixed_params, dim)


def fingerprint_loss(loss_fn: Loss, n_classes: int) -> object:
    """Return the values of `loss_fn` on fixed predictions and targets over `n_classes` classes."""
    logits, target_logits = 3 * _draw_fixed_noise((2, _N_SAMPLES, n_classes))
    losses = jax.vmap(loss_fn)(jax.nn.log_softmax(logits), jax.nn.softmax(target_logits))
    return jax.device_get(losses)


def fingerprint_optimizer(
    optimizer: optax.GradientTransformation, params: Params, n_steps: int
) -> object:
    """Return an optimiser's result on fixed gradients, and the shapes of its state.

    Args:
        optimizer: The gradient transformation.
        params: One member's parameters. The test problem has their structure, with axes of size 2.
        n_steps: The length of the run. All steps are simulated, as schedules may differ late.
    """
    test_params = jax.tree.map(lambda array: _draw_fixed_noise((2,) * array.ndim), params)

    def run_step(carry: tuple[Params, optax.OptState], step_index: Array) -> tuple[tuple, None]:
        weights, state = carry
        scale = 10.0 ** (step_index % 11 - 8)  # from below any epsilon to above any clipping limit
        updates, state = optimizer.update(optax.tree.scale(scale, test_params), state, test_params)
        return (optax.apply_updates(weights, updates), state), None

    initial_carry = test_params, optimizer.init(test_params)
    (weights, _), _ = jax.lax.scan(run_step, initial_carry, jnp.arange(n_steps))
    shapes = [array.shape for array in jax.tree.leaves(jax.eval_shape(optimizer.init, params))]
    return jax.device_get(weights), shapes


def _draw_fixed_noise(shape: tuple[int, ...]) -> Float[Array, "..."]:
    return jnp.asarray(np.random.default_rng(0).normal(size=shape), jnp.float32)
