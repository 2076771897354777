"""A composition bound to its parameters, as a pytree of traced functions.

The fold has a custom VJP, which returns gradients only for its explicit arguments. Each function
is therefore traced to a jaxpr, and the arrays that it reads become pytree leaves: parameters, the
fields of a module, and closure variables.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
from jax import Array, ShapeDtypeStruct
from jax.tree_util import Partial
from jax.typing import ArrayLike
from jaxtyping import Float

from rntn_jax.core.composition import Composition, CompositionParams
from rntn_jax.errors import InputError
from rntn_jax.trees.schedule import Schedule


class Cell(NamedTuple):
    """The traced functions of a composition. `children` has the shape [phrases, 2, state].

    Attributes:
        project_level: Maps the `children` of one level to their preactivations.
        pull_back_level: Maps the `children` of one level and the cotangent of their
            preactivations to the cotangent of the first `dim` entries of `children`.
        project_all: Maps the `children` of every phrase to their preactivations.
        apply: Maps one phrase's preactivation and its [2, state] children to its state.
    """

    project_level: Partial
    pull_back_level: Partial
    project_all: Partial
    apply: Partial

    @classmethod
    def from_composition(
        cls,
        composition: Composition,
        params: CompositionParams,
        word_states: Float[Array, "capacity state"],
        dim: int,
        schedule: Schedule,
    ) -> "Cell":
        """Trace `composition` for the shapes of one minibatch.

        Args:
            composition: The functions to trace.
            params: Their parameters.
            word_states: The leaf states, which determine the size and dtype of every state.
            dim: The number of leading entries of a state that `composition.product` reads.
            schedule: The schedule, which determines the level width and the phrase count.

        Returns:
            The cell, whose functions accept only those shapes.

        Raises:
            InputError: If `composition.apply` returns a shape other than that of a word state.
        """
        product, state_size = composition.product(params), word_states.shape[1]

        def project_children(children: Array) -> Array:
            return product.forward(children[..., :dim].reshape(len(children), -1))

        def pull_back(children: Array, d_preactivations: Array) -> Array:
            inputs = children[..., :dim].reshape(len(children), -1)
            return product.pull_back(inputs, d_preactivations).reshape(len(children), 2, dim)

        def apply(preactivation: Array, children: Array) -> Array:
            parent = composition.apply(params, preactivation, children[0], children[1])
            if parent.shape != (state_size,):
                cause = f"The composition's `apply` returns the shape {parent.shape}"
                raise InputError(f"{cause}, but a word's state has the shape {(state_size,)}.")
            return parent

        phrase_children, level_children, all_children = (
            ShapeDtypeStruct((*batch_shape, 2, state_size), word_states.dtype)
            for batch_shape in ((), (schedule.width,), (len(schedule.children),))
        )
        preactivations = jax.eval_shape(project_children, level_children)
        preactivation = ShapeDtypeStruct(preactivations.shape[1:], preactivations.dtype)
        return cls(
            _trace_function(project_children, level_children),
            _trace_function(pull_back, level_children, preactivations),
            _trace_function(project_children, all_children),
            _trace_function(apply, preactivation, phrase_children),
        )


def _trace_function(fn: Callable[..., Array], *shapes: ShapeDtypeStruct) -> Partial:
    """Trace `fn` and hoist its constants. `jax.closure_convert` omits integers and PRNG keys."""
    closed_jaxpr = jax.make_jaxpr(fn)(*shapes)
    return Partial(partial(_evaluate_jaxpr, closed_jaxpr.jaxpr), closed_jaxpr.consts)


def _evaluate_jaxpr(jaxpr: object, constants: list[ArrayLike], *arguments: Array) -> Array:
    return jax.core.eval_jaxpr(jaxpr, constants, *arguments)[0]  # type: ignore[arg-type]
