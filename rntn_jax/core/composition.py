"""The interface between a composition and the fold."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from rntn_jax.core.fold import Fold, FoldOptions

CompositionParams = Any  # a pytree: a dictionary of arrays, or a module
State = Float[Array, "state"]
Inputs = Float[Array, "phrases inputs"]  # [left[:dim]; right[:dim]] for each phrase
Preactivation = Float[Array, "preactivation"]
Preactivations = Float[Array, "phrases preactivation"]


class Product(NamedTuple):
    """The compute-intensive part of a composition, batched over phrases.

    Attributes:
        forward: `forward(inputs)` returns the preactivations, of shape [phrases, k]. `inputs` has
            the shape [phrases, 2 * dim], and each row is `[left[:dim]; right[:dim]]`.
        pull_back: `pull_back(inputs, d_preactivations)` returns the cotangent of `inputs`.
    """

    forward: Callable[[Inputs], Preactivations]
    pull_back: Callable[[Inputs, Preactivations], Inputs]


def build_affine_product(params: CompositionParams) -> Product:
    """Return the default product, `inputs @ params["weight"] + params["bias"]`.

    Args:
        params: The composition's parameters. A short or missing "bias" is padded with zeros. If
            there is no "weight" key, the product is the identity.
    """
    if not isinstance(params, Mapping) or "weight" not in params:
        return Product(lambda inputs: inputs, lambda _, cotangent: cotangent)
    weight, transposed = params["weight"], params["weight"].T
    bias = params.get("bias", jnp.zeros(0, weight.dtype))
    bias = jnp.pad(bias, (0, weight.shape[1] - len(bias)))
    return Product(
        lambda inputs: inputs @ weight + bias[None], lambda _, cotangent: cotangent @ transposed
    )


def apply_tanh(vector: Float[Array, "dim"]) -> Float[Array, "dim"]:
    """Return the tanh of `vector`. Unlike `jnp.tanh`, this function can be pickled by name."""
    return jnp.tanh(vector)


class Composition(NamedTuple):
    """The functions that compute a phrase's state from the states of its two children.

    Attributes:
        init: `init(key, dim)` returns the parameters, as any pytree.
        apply: `apply(params, preactivation, left, right)` returns one parent's state.
            `preactivation` is that phrase's row of the product's result.
        leaf: `leaf(vector)` returns one word's state. A state may be wider than `dim`: the
            product and the classifier read its first `dim` entries.
        product: `product(params)` returns the `Product`. It is separate from `apply` because it
            dominates the arithmetic: the fold saves its result for the backward pass, and
            computes the gradient of its parameters once per minibatch.
        specialise_fold: `specialise_fold(composition, dim, options)` returns a faster fold for
            the platform that `options` describe, or None for the generic one. It receives the
            composition so that it can reject a copy in which `_replace` has changed the
            computation.
    """

    init: Callable[[Array, int], CompositionParams]
    apply: Callable[[CompositionParams, Preactivation, State, State], State]
    leaf: Callable[[Float[Array, "dim"]], State] = apply_tanh
    product: Callable[[CompositionParams], Product] = build_affine_product
    specialise_fold: Callable[["Composition", int, FoldOptions], Fold | None] | None = None
