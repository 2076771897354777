"""The built-in compositions. In the equations, c = [left; right] and d is `dim`."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from rntn_jax.core.composition import Composition, Preactivation, Product, State
from rntn_jax.core.fold import Fold, FoldOptions
from rntn_jax.core.low_rank_fold import select_low_rank_fold
from rntn_jax.core.quadratic import build_quadratic_product

_Weights = dict[str, Any]

# AdaGrad's first steps change every entry by the full learning rate. Summed over the 4d² entries
# of a tensor slice, that saturates tanh, so the tensor is stored divided by this factor.
FULL_TENSOR_SCALE = 0.05


@cache
def build_low_rank(rank: int) -> Composition:
    """Return the low-rank RNTN, p = tanh(c'UU'c + Wc + b) (Pouransari and Ghili).

    The quadratic term is the sum of the squares of U'c, so UU' is never materialised. The columns
    of "weight" are W', then the first column of each output's U, and so on.

    Args:
        rank: The number of columns in each output's [2d, rank] matrix U. 0 gives the plain RNN.
    """

    def init(key: Array, dim: int) -> _Weights:
        return _init_affine_params(key, dim, rank * dim, extra_scale=0.1)

    def apply(params: _Weights, preactivation: Preactivation, left: State, right: State) -> State:
        return _combine_low_rank_blocks(*jnp.split(preactivation, 1 + rank))

    def specialise_fold(composition: Composition, dim: int, options: FoldOptions) -> Fold | None:
        if composition != built_in:
            return None
        return select_low_rank_fold(composition, _combine_low_rank_blocks, rank, dim, options)

    built_in = Composition(init, apply, specialise_fold=specialise_fold)
    return built_in


def _combine_low_rank_blocks(linear_term: State, *factors: State) -> State:
    # Mosaic GPU cannot lower the derivative of `factor * factor`.
    return jnp.tanh(sum((factor**2 for factor in factors), linear_term))


@cache
def build_full_tensor() -> Composition:
    """Return the full RNTN, p = tanh(c'Vc + Wc + b) (Socher et al., 2013).

    `params["tensor"][i, j, output]` holds V / FULL_TENSOR_SCALE.
    """

    def init(key: Array, dim: int) -> _Weights:
        params = _init_affine_params(key, dim, 2 * dim * dim, extra_scale=0.1)
        weight, tensor = jnp.split(params["weight"], [dim], axis=1)
        return params | {"weight": weight, "tensor": tensor.reshape(2 * dim, 2 * dim, dim)}

    def apply(params: _Weights, preactivation: Preactivation, left: State, right: State) -> State:
        return jnp.tanh(preactivation)

    def build_product(params: _Weights) -> Product:
        tensor = FULL_TENSOR_SCALE * params["tensor"]
        return build_quadratic_product(tensor, params["weight"], params["bias"])

    return Composition(init, apply, product=build_product)


@cache
def build_cp_tensor(rank: int) -> Composition:
    """Return the CP-decomposed RNTN, p = tanh(C(Ac * Bc) + Wc + b).

    The columns of "weight" are W', A' and B', and "mixer" is C'.

    Args:
        rank: The number of outer products that sum to the tensor V. 1 gives equation 2 of
            Pouransari and Ghili.
    """

    def init(key: Array, dim: int) -> _Weights:
        key, mixer_key = jax.random.split(key)
        params = _init_affine_params(key, dim, 2 * rank, extra_scale=1.0)
        return params | {"mixer": _draw_weight(mixer_key, rank, dim, scale=0.1)}

    def apply(params: _Weights, preactivation: Preactivation, left: State, right: State) -> State:
        linear_term, factor_a, factor_b = jnp.split(preactivation, [len(left), len(left) + rank])
        return jnp.tanh(linear_term + (factor_a * factor_b) @ params["mixer"])

    return Composition(init, apply)


@cache
def build_gated(rank: int) -> Composition:
    """Return the gated cell, p = σ(g₁) left + σ(g₂) right + σ(g₃) cp(c), with gates linear in c.

    The columns of "weight" are those of the three gates, then those of cp.

    Args:
        rank: The rank of cp, which is the composition from `build_cp_tensor`.
    """
    cp_tensor = build_cp_tensor(rank)

    def init(key: Array, dim: int) -> _Weights:
        key, gate_key = jax.random.split(key)
        params = cp_tensor.init(key, dim)
        gate_weight = _draw_weight(gate_key, 2 * dim, 3 * dim, scale=0.1)
        weight = jnp.hstack([gate_weight, params["weight"]])
        return params | {"weight": weight, "bias": jnp.zeros(4 * dim)}

    def apply(params: _Weights, preactivation: Preactivation, left: State, right: State) -> State:
        dim = len(left)
        *gate_logits, cp_preactivation = jnp.split(preactivation, [dim, 2 * dim, 3 * dim])
        left_gate, right_gate, update_gate = map(sigmoid, gate_logits)
        update = cp_tensor.apply(params, cp_preactivation, left, right)
        return left_gate * left + right_gate * right + update_gate * update

    return Composition(init, apply)


@cache
def build_tree_lstm() -> Composition:
    """Return the binary Tree-LSTM (Tai et al., 2015).

    memory = σ(f₁) left memory + σ(f₂) right memory + σ(i) tanh(u), and h = σ(o) tanh(memory).
    A state is [h; memory], and the product and the classifier read only h. The columns of
    "weight" are f₁, f₂, i, o and u. A word's memory is its vector, with no gates.
    """

    def init(key: Array, dim: int) -> _Weights:
        weight = _draw_weight(key, 2 * dim, 5 * dim, scale=0.5)
        return {"weight": weight, "bias": jnp.zeros(5 * dim)}

    def apply(params: _Weights, preactivation: Preactivation, left: State, right: State) -> State:
        *gate_logits, update = jnp.split(preactivation, 5)
        left_gate, right_gate, input_gate, output_gate = map(sigmoid, gate_logits)
        dim = len(update)
        memory = left_gate * left[dim:] + right_gate * right[dim:] + input_gate * jnp.tanh(update)
        return jnp.concatenate([output_gate * jnp.tanh(memory), memory])

    def compute_leaf_state(vector: Float[Array, "dim"]) -> State:
        return jnp.concatenate([jnp.tanh(vector), vector])

    return Composition(init, apply, compute_leaf_state)


@cache
def build_tensor_lstm(rank: int) -> Composition:
    """Return the Tree-LSTM with the term C(Ac * Bc) of `build_cp_tensor` added to u.

    A gate can only attenuate a value, whereas a product of the children can reverse its sign, as
    in "not bad". The columns of "weight" are those of `build_tree_lstm`, then A' and B'.

    Args:
        rank: The number of rows in A and in B.
    """
    lstm = build_tree_lstm()

    def init(key: Array, dim: int) -> _Weights:
        key, factor_key, mixer_key = jax.random.split(key, 3)
        params = lstm.init(key, dim)
        factor_weight = _draw_weight(factor_key, 2 * dim, 2 * rank, scale=1.0)
        weight = jnp.hstack([params["weight"], factor_weight])
        return params | {"weight": weight, "mixer": _draw_weight(mixer_key, rank, dim, scale=0.3)}

    def apply(params: _Weights, preactivation: Preactivation, left: State, right: State) -> State:
        dim = len(left) // 2
        offsets = [4 * dim, 5 * dim, 5 * dim + rank]
        gate_logits, update, factor_a, factor_b = jnp.split(preactivation, offsets)
        update += (factor_a * factor_b) @ params["mixer"]
        return lstm.apply(params, jnp.concatenate([gate_logits, update]), left, right)

    return Composition(init, apply, lstm.leaf)


def sigmoid(logits: Array) -> Array:
    """Return σ(`logits`) through tanh, which a CPU computes faster than `jax.nn.sigmoid`."""
    return 0.5 + 0.5 * jnp.tanh(0.5 * logits)


def _draw_weight(
    key: Array, fan_in: int, fan_out: int, scale: float
) -> Float[Array, "rows columns"]:
    """Draw a normal matrix with the standard deviation `scale / sqrt(fan_in)`."""
    return scale * jax.random.normal(key, (fan_in, fan_out)) / fan_in**0.5


def _init_affine_params(key: Array, dim: int, n_extra_columns: int, extra_scale: float) -> _Weights:
    """Initialise W, b and `n_extra_columns` random columns after W'.

    W is close to [I I] / 2, so a phrase's initial state is about the mean of its children.
    """
    noise = _draw_weight(key, 2 * dim, dim + n_extra_columns, scale=1.0)
    weight = 0.1 * noise[:, :dim] + jnp.tile(jnp.eye(dim), (2, 1)) / 2
    return {"weight": jnp.hstack([weight, extra_scale * noise[:, dim:]]), "bias": jnp.zeros(dim)}
