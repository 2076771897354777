"""`LabelSet`: the names, order and polarities of classes, and the merging of ordinal scales."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from rntn_jax.errors import InputError, LabelError
from rntn_jax.labels.normalisation import normalise_label, parse_grade, parse_rating, to_label_key
from rntn_jax.trees.brackets import MAX_CLASSES
from rntn_jax.trees.forest import UNLABELLED
from rntn_jax.trees.targets import Targets

_MAX_STARS = 5
_MAX_RATINGS = 11  # as in 0 to 10. More distinct numbers are probably category identifiers

LabelIds = Int[np.ndarray, "items"]  # indices into a label set, or `UNLABELLED`
Probabilities = Float[np.ndarray, "items classes"]


@dataclass(frozen=True)
class LabelSet:
    """The classes of a model or a dataset.

    They are an *ordinal scale* if their names are all sentiments (`neg`, `Very_Positive`, `good`)
    or all ratings (`-1`, `4 stars`). Otherwise they are *categorical*, without order or polarity.

    Attributes:
        names: The class names, in the order of the class indices.
        is_ranked: Treat `names` as an ordinal scale from worst to best, whatever they are.

    Raises:
        InputError: `names` is not a sequence of distinct strings.
    """

    names: tuple[str, ...]
    is_ranked: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.names, str) or not all(isinstance(name, str) for name in self.names):
            raise InputError(f"Classes must be a list of names, not {self.names!r:.60}.")
        object.__setattr__(self, "names", tuple(map(str, self.names)))
        if len(set(self.names)) < len(self.names):
            raise InputError(f"Class names must be distinct, but they are {self}.")

    @classmethod
    def from_names(cls, classes: "LabelSet | Sequence[str]") -> "LabelSet":
        """Convert class names to a label set.

        Args:
            classes: The names in index order, or a label set, which is returned unchanged.

        Returns:
            The label set.

        Raises:
            InputError: `classes` is not a sequence of distinct strings.
        """
        if isinstance(classes, str):
            raise InputError(f"Classes must be a list of names, not {classes!r}.")
        return classes if isinstance(classes, LabelSet) else cls(tuple(classes))

    @classmethod
    def from_labels(cls, labels: Iterable[object]) -> "LabelSet":
        """Collect the distinct classes in `labels`.

        Args:
            labels: One label per item. Labels with the same `to_label_key` are one class.

        Returns:
            The classes, each named by its most frequent surface form. An ordinal scale is sorted
            from worst to best. Categories are sorted numerically, then alphabetically.

        Raises:
            InputError: `normalise_labels` rejects `labels`, or the classes exceed `MAX_CLASSES`.
        """
        name_by_key: dict[str, str] = {}
        for label, _ in Counter(normalise_labels(labels)).most_common():
            name_by_key.setdefault(to_label_key(label), label)
        if len(name_by_key) > MAX_CLASSES:
            cause = f"There are {len(name_by_key):,} distinct labels"
            raise InputError(f"{cause}, and the limit is {MAX_CLASSES:,}. Check the label column.")
        label_set = cls(tuple(sorted(name_by_key.values(), key=_to_sort_key)))
        return cls(tuple(label_set.names[i] for i in label_set.order))

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        return ", ".join(map(repr, self.names[:12])) + ", ..." * (len(self) > 12)

    def encode(self, labels: Iterable[object]) -> Int[np.ndarray, "labels"]:
        """Convert labels to class indices.

        Args:
            labels: Class names in any case, or sentiment synonyms: `neg` matches `negative`.

        Returns:
            The class index of each label.

        Raises:
            InputError: A label is missing, or matches no class.
        """
        index_by_grade = {grade: i for i, grade in enumerate(self.grades or ())}
        names = normalise_labels(labels)
        indices = self.find_indices(names)
        for i in np.flatnonzero(indices == UNLABELLED).tolist():
            if (grade := parse_grade(names[i])) is None or grade not in index_by_grade:
                raise LabelError(i, f"{names[i]!r} is not one of the classes ({self}).")
            indices[i] = index_by_grade[grade]
        return indices

    def find_indices(self, labels: Iterable[object]) -> Int[np.ndarray, "labels"]:
        """Return the index of the class with the same key as each of `labels`, or -1 if none."""
        index_by_key = {key: i for i, key in enumerate(self.keys)}
        label_keys = map(to_label_key, normalise_labels(labels))
        return np.array([index_by_key.get(key, UNLABELLED) for key in label_keys], np.int32)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The `to_label_key` of each name."""
        return tuple(map(to_label_key, self.names))

    @cached_property
    def grades(self) -> tuple[int, ...] | None:
        """Each class's grade from -2 to 2, or None unless the names are distinct sentiments."""
        grades = [grade for grade in map(parse_grade, self.names) if grade is not None]
        return tuple(grades) if len(set(grades)) == len(self) else None

    @cached_property
    def ratings(self) -> tuple[float, ...] | None:
        """Each class's numeric rating, or None unless the names are 2 to 11 distinct ratings."""
        ratings = [rating for rating in map(parse_rating, self.names) if rating is not None]
        return tuple(ratings) if 2 <= len(set(ratings)) == len(self) <= _MAX_RATINGS else None

    @cached_property
    def positions(self) -> Float[np.ndarray, "classes"] | None:
        """Each class's value from -1 (very negative) to 1 (very positive). None if categorical."""
        if self.grades and not self.is_ranked:
            return np.array(self.grades) / 2
        ratings = range(len(self)) if self.is_ranked else self.ratings
        if not ratings:
            return None
        if min(ratings) > 1 and max(ratings) <= _MAX_STARS:  # stars, whose lowest ratings are rare
            return np.interp(ratings, [1, _MAX_STARS], [-1, 1])
        bound = 1 if len(self) > 3 else 0.5  # a scale of 2 or 3 classes has no "very" classes
        return np.interp(ratings, [min(ratings), max(ratings)], [-bound, bound]).round(6)

    @property
    def order(self) -> list[int]:
        """The class indices from worst to best, or in ascending order if categorical."""
        if self.positions is None:
            return list(range(len(self)))
        return np.argsort(self.positions).tolist()

    @property
    def polarities(self) -> Int[np.ndarray, "classes"] | None:
        """Each class's polarity: -1 negative, 0 neutral or 1 positive. None if categorical."""
        return None if self.positions is None else np.sign(self.positions).astype(int)

    @property
    def neutral_index(self) -> int | None:
        """The index of an ordinal scale's midpoint, or of a category named "neutral" or "neu".

        It is None if there is neither. It is also None if all names are non-negative integers and
        `is_ranked` is false, because they may be topic identifiers.
        """
        if self.polarities is not None and (self.is_ranked or not all(map(str.isdigit, self.keys))):
            return next((i for i, polarity in enumerate(self.polarities) if polarity == 0), None)
        return next((i for i, key in enumerate(self.keys) if key in ("neutral", "neu")), None)

    @property
    def has_sentiment_names(self) -> bool:
        """Whether the names unambiguously denote sentiment, unlike numbers or `yes` and `no`."""
        return bool(self.grades) and any("neg" in key or "pos" in key for key in self.keys)

    def check_is_ordinal(self, subject: str) -> None:
        """Check that the classes are an ordinal scale.

        Args:
            subject: What requires the scale, as the subject of the error message: "A summary".

        Raises:
            InputError: The classes are categorical.
        """
        if self.polarities is None:
            raise InputError(f"{subject} needs a model of sentiment, but the classes are {self}.")

    def compute_merge_matrix(
        self, other: "LabelSet"
    ) -> Bool[np.ndarray, "classes other_classes"] | None:
        """Map each of these classes to a class of `other`.

        Categories match by name. Ordinal scales with the same polarities match by rank. A scale
        also merges into one that has a subset of its polarities, with one class for each. Five
        classes merge into two as follows, dropping the neutral class:

            [[1, 0], [1, 0], [0, 0], [0, 1], [0, 1]]

        Args:
            other: The label set to merge into.

        Returns:
            A matrix with at most one True per row, or None if no unambiguous mapping exists.
        """
        if self == other:
            return np.eye(len(self), dtype=bool)
        if self.polarities is None or other.polarities is None:
            has_same_keys = sorted(self.keys) == sorted(other.keys)
            return np.equal.outer(self.keys, other.keys) if has_same_keys else None
        if sorted(self.polarities) == sorted(other.polarities):
            return np.equal.outer(np.argsort(self.order), np.argsort(other.order))
        if len(set(self.polarities) & set(other.polarities)) == len(other):
            return np.equal.outer(self.polarities, other.polarities)
        return None

    def targets(self, labels: LabelIds, scale: "LabelSet | Sequence[str]") -> Targets:
        """Convert labels from another label set to targets over these classes.

        Args:
            labels: Class indices into `scale`, or -1 for an unlabelled item.
            scale: The label set of `labels`, or its names.

        Returns:
            If `scale` is equivalent or finer, a class index per item, or -1 for a dropped class.
            If it is coarser, the set of classes that merge into the item's label.

        Raises:
            InputError: A label is not an index into `scale`, or neither label set merges into the
                other.
        """
        scale, source = LabelSet.from_names(scale), Targets(labels).validate(len(labels), "labels")
        source.check_classes(len(scale))
        if (merge_matrix := scale.compute_merge_matrix(self)) is not None:
            indices = np.where(merge_matrix.any(axis=1), merge_matrix.argmax(axis=1), UNLABELLED)
            return Targets(indices.astype(np.int32)).take(source.values)
        if (merge_matrix := self.compute_merge_matrix(scale)) is not None:
            return Targets(merge_matrix.T).take(source.values)
        raise InputError(
            f"The classes {scale} do not match the classes {self}. Two scales must have the same "
            "number of classes per polarity, or one of them must have one class per polarity."
        )


TWO_CLASSES = LabelSet(("negative", "positive"))
THREE_CLASSES = LabelSet(("negative", "neutral", "positive"))
FIVE_CLASSES = LabelSet(("very negative", "negative", "neutral", "positive", "very positive"))
SENTIMENT_SCALES = (TWO_CLASSES, THREE_CLASSES, FIVE_CLASSES)


def normalise_labels(labels: Iterable[object]) -> list[str]:
    """Convert labels of any type to the strings that reading them from a file would give.

    Args:
        labels: A one-dimensional iterable of scalars.

    Returns:
        The `normalise_label` of each label's `str`.

    Raises:
        InputError: `labels` is a string, a mapping or multidimensional, or a label is missing.
    """
    if isinstance(labels, Mapping | str) or getattr(labels, "ndim", 1) != 1:
        raise InputError('Expected labels, such as a list or table["label"], not a table.')
    labels = list(labels)
    if any(isinstance(label, list | tuple | np.ndarray) for label in labels):
        raise InputError("Expected one label per text, not a sequence of labels per text.")
    names = [None if label is None else normalise_label(str(label)) for label in labels]
    if None in names:
        raise InputError(f"Label {names.index(None)} is missing.")
    return list(filter(None, names))


def _to_sort_key(label: str) -> tuple[float, str]:
    """Return a key that sorts ratings numerically, followed by other labels alphabetically."""
    rating = parse_rating(label)
    return math.inf if rating is None else rating, to_label_key(label)
