"""A composition's outputs on fixed inputs, which identify code that a file cannot store."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from rntn_jax.core.composition import Composition, CompositionParams

_N_PHRASES = 8


def compute_composition_fingerprint(
    composition: Composition, params: CompositionParams, dim: int
) -> Float[np.ndarray, "phrases state"]:
    """Evaluate a composition on fixed inputs. Model files store the result, so never change them.

    Args:
        composition: The composition to identify.
        params: One member's composition parameters.
        dim: The size of a node's vector.

    Returns:
        The root states of `_N_PHRASES` right-branching phrases of three words.
    """
    angles = np.arange(3 * _N_PHRASES * dim).reshape(3, _N_PHRASES, dim) ** 2

    @jax.jit
    def compute_states(params: CompositionParams, vectors: Float[Array, "3 phrases dim"]) -> Array:
        def compose_states(left: Array, right: Array) -> Array:
            inputs = jnp.hstack([left[:, :dim], right[:, :dim]])
            preactivations = composition.product(params).forward(inputs)
            return jax.vmap(composition.apply, (None, 0, 0, 0))(params, preactivations, left, right)

        first, second, third = jax.vmap(jax.vmap(composition.leaf))(vectors)
        return compose_states(first, compose_states(second, third))

    with jax.default_matmul_precision("highest"):
        return np.asarray(compute_states(params, np.sin(angles).astype(np.float32)), np.float32)
