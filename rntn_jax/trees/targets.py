"""Training targets for nodes or texts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from rntn_jax.errors import InputError
from rntn_jax.trees.forest import UNLABELLED

# A row that sums to more than this allows several classes. No probability vector comes near it.
SET_THRESHOLD = 1.5
_SUM_TOLERANCE = 0.02  # on a probability vector's sum, which low precision moves from 1
_VALIDATION_BLOCK_ROWS = 2**16  # bounds the memory that validation uses


class Targets(NamedTuple):
    """A target and a weight for each item: a node or a text. `values` has one of two forms.

    A class for each item, with -1 for none:

        [2, 0, -1]

    Or a row for each item, in which the four kinds may be mixed:

        [[0,  0,  1],    a class
         [1,  1,  0],    a set of allowed classes
         [.1, .2, .7],   a probability vector
         [0,  0,  0]]    none

    The arrays are NumPy's on the host. In a minibatch they are JAX's, with leading axes.

    Attributes:
        values: The targets, in either form.
        weights: Each item's non-negative weight in the loss. None means 1 for every item.
    """

    values: Int[Any, "items"] | Shaped[Any, "items classes"]
    weights: Float[Any, "items"] | None = None

    @classmethod
    def create_unlabelled(cls, n_items: int) -> "Targets":
        """Return targets for `n_items` items, none of which has a label."""
        return cls(np.full(n_items, UNLABELLED, np.int32))

    @classmethod
    def concatenate(cls, parts: Sequence["Targets"]) -> "Targets":
        """Join targets in order.

        Args:
            parts: The targets to join, in either form.

        Returns:
            Targets with rows if any part has rows, and with weights if any part has weights.

        Raises:
            InputError: If the parts disagree on the number of classes.
        """
        widths = {part.values.shape[1] for part in parts if part.values.ndim == 2}
        if len(widths) > 1:
            raise InputError(f"Cannot concatenate targets over {sorted(widths)} classes.")
        if widths:
            (n_classes,) = widths
            values = np.concatenate([part.to_rows(n_classes) for part in parts])
        else:
            values = np.concatenate([np.zeros(0, np.int32), *(part.values for part in parts)])
        if all(part.weights is None for part in parts):
            return cls(values)
        return cls(values, np.concatenate([part.effective_weights for part in parts]))

    @property
    def has_target(self) -> Bool[np.ndarray, "items"]:
        """Whether each item has a target."""
        return self.values != UNLABELLED if self.values.ndim == 1 else self.values.any(axis=1)

    @property
    def effective_weights(self) -> Float[np.ndarray, "items"]:
        """`weights`, or ones if that is None."""
        ones = np.broadcast_to(np.float32(1), len(self.values))
        return ones if self.weights is None else self.weights

    def to_rows(self, n_classes: int) -> Shaped[np.ndarray, "items classes"]:
        """Return `values` as rows, one-hot encoding class indices over `n_classes` classes.

        Raises:
            InputError: If a class index is out of range.
        """
        if self.values.ndim == 2:
            return self.values
        self.check_classes(n_classes)
        return self.values[:, None] == np.arange(n_classes)

    def take(self, indices: Int[np.ndarray, "*selected"]) -> "Targets":
        """Return the targets at `indices`. Index -1 is padding, and has no target."""
        values = self.values[indices]
        values[indices < 0] = UNLABELLED if self.values.ndim == 1 else 0
        return Targets(values, None if self.weights is None else self.weights[indices])

    def validate(self, n_items: int, item_name: str) -> "Targets":
        """Check the targets' form and count, and convert them to NumPy arrays.

        Args:
            n_items: The expected number of items.
            item_name: The items' name in error messages, such as "nodes".

        Returns:
            The same targets, with int32 class indices and float32 weights.

        Raises:
            InputError: If the shape, the dtype, a row or a weight is invalid.
        """
        values = np.asarray(self.values)
        if values.ndim not in (1, 2) or values.dtype.kind not in ("iu", "biuf")[values.ndim - 1]:
            raise InputError("Each target must be an integer or a row of numbers.")
        if len(values) != n_items:
            raise InputError(f"There are {n_items} {item_name} but {len(values)} targets.")
        if values.ndim == 1:
            values = values.astype(np.int32, copy=False)
        else:
            _check_rows(values)
        if self.weights is None:
            return Targets(values)
        weights = np.asarray(self.weights, np.float32)
        if weights.shape != (n_items,) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(
                f"Give each of the {n_items} {item_name} a finite weight of 0 or more."
            )
        return Targets(values, weights)

    def check_classes(self, n_classes: int) -> None:
        """Check that the targets suit a model with `n_classes` classes.

        Raises:
            InputError: If a class index is out of range, or the rows have another width.
        """
        if self.values.ndim == 2:
            if (width := self.values.shape[1]) != n_classes:
                raise InputError(f"Targets have {width} classes, but the model has {n_classes}.")
        elif (max_label := self.values.max(initial=0)) >= n_classes:
            raise InputError(f"Label {max_label} is out of range for {n_classes} classes.")
        elif (min_label := self.values.min(initial=0)) < UNLABELLED:
            raise InputError(f"Label {min_label} is negative, and only -1 means unlabelled.")


def _check_rows(rows: Shaped[np.ndarray, "items classes"]) -> None:
    for start in range(0, len(rows), _VALIDATION_BLOCK_ROWS):
        block = rows[start : start + _VALIDATION_BLOCK_ROWS].astype(np.float32)
        is_set = ((block == 0) | (block == 1)).all(axis=1)
        is_distribution = (block >= 0).all(axis=1) & (abs(block.sum(axis=1) - 1) < _SUM_TOLERANCE)
        if not (is_valid := is_set | is_distribution).all():
            index = start + is_valid.argmin()
            raise InputError(
                f"Target {index} is {rows[index]}. A row must contain probabilities that sum to 1, "
                "or 1 for each allowed class and 0 for the rest."
            )
