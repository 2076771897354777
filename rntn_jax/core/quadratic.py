"""c'Vc + Wc + b as one matrix product, which uses each unordered pair of entries once.

That is half the arithmetic of contracting V with c twice. With a 1 appended to c, the pairs include
the entries themselves and the constant. The number of entries is then odd, and multiplying them by
their cyclic shifts, up to half their number, gives every pair: [x, y, 1] gives xx, yy, 1 and xy,
y, x.

The phrase axis is last, so that a CPU can vectorise along it. Each optimisation barrier blocks a
fusion that would prevent that.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from rntn_jax.core.composition import Inputs, Preactivations, Product
from rntn_jax.core.indexing import take_rows


def build_quadratic_product(
    tensor: Float[Array, "inputs inputs outputs"],
    weight: Float[Array, "inputs outputs"],
    bias: Float[Array, "outputs"],
) -> Product:
    """Return the product c'Vc + Wc + b, where V is `tensor`, W' is `weight` and b is `bias`."""
    n_inputs, size = len(tensor), len(tensor) + 1
    shifts = np.arange(1 + size // 2)
    rows = np.tile(np.arange(size), len(shifts))
    columns = (rows + shifts.repeat(size)) % size
    pair_indices = np.zeros((size, size), np.int32)
    pair_indices[rows, columns] = pair_indices[columns, rows] = np.arange(len(rows))

    augmented = jnp.pad(tensor, ((0, 1), (0, 1), (0, 0)))
    flat = augmented.at[n_inputs].set(jnp.vstack([weight, bias])).reshape(size * size, -1)
    pair_weights = take_rows(flat, rows * size + columns) + take_rows(flat, columns * size + rows)
    pair_weights *= np.where(rows == columns, 0.5, 1)[:, None].astype(pair_weights.dtype)
    transposed_weights = pair_weights.T

    def forward(inputs: Inputs) -> Preactivations:
        entries = jnp.pad(_transpose_matrix(inputs).ravel(), (0, len(inputs)), constant_values=1)
        tiled = lax.optimization_barrier(jnp.concatenate([entries, entries]))
        shift_entries = partial(lax.dynamic_slice_in_dim, tiled, slice_size=len(entries))
        shifted = jax.vmap(shift_entries)(np.uint32(shifts * len(inputs)))
        pairs = lax.optimization_barrier(shifted * tiled[None, : len(entries)])
        return lax.optimization_barrier(transposed_weights @ pairs.reshape(-1, len(inputs))).T

    def pull_back(inputs: Inputs, d_preactivations: Preactivations) -> Inputs:
        entries = _transpose_matrix(inputs)
        d_pairs = pair_weights @ _transpose_matrix(d_preactivations)
        # A square contains its entry twice, so it contributes here and again in the loop.
        d_entries = d_pairs[:n_inputs] * entries + take_rows(d_pairs, pair_indices[-1, :-1])
        for entry_index, entry_pairs in enumerate(pair_indices[:-1, :-1]):
            d_entries += take_rows(d_pairs, entry_pairs) * entries[entry_index][None]
        return lax.optimization_barrier(d_entries).T

    return Product(forward, pull_back)


def _transpose_matrix(matrix: Float[Array, "rows columns"]) -> Float[Array, "columns rows"]:
    """Transpose in memory too. XLA would only swap the strides, and then could not vectorise."""
    return lax.optimization_barrier(matrix.T.ravel()).reshape(matrix.shape[::-1])
