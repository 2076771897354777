"""Inference of a dataset's label set, which files seldom declare and need not use in full."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from rntn_jax.errors import InputError, LabelError
from rntn_jax.labels.label_set import FIVE_CLASSES, SENTIMENT_SCALES, LabelSet, normalise_labels
from rntn_jax.labels.normalisation import parse_grade, parse_rating
from rntn_jax.trees.forest import UNLABELLED, Forest

_MIN_ROWS_PER_OUTLIER = 50  # in a smaller dataset, a label that occurs once is not an outlier
_STAR_SCALE = LabelSet(("1", "2", "3", "4", "5"))
# In ascending order of size. Sentiment140 uses 0, 2 and 4.
_NUMERIC_NAMES = ("0 1", "-1 1", "0 4", "-1 0 1", "0 1 2", "0 2 4", "-2 -1 0 1 2", "0 1 2 3 4")
_NUMERIC_SCALES = (*(LabelSet.from_names(names.split()) for names in _NUMERIC_NAMES), _STAR_SCALE)


def infer_label_set(
    labels: Iterable[object], model_set: LabelSet, scale: Sequence[object] | None = None
) -> LabelSet:
    """Infer the label set from which `labels` were drawn.

    Args:
        labels: The gold labels.
        model_set: The label set of the model that will be evaluated.
        scale: All possible labels from worst to best, if the user listed them.

    Returns:
        `scale` as a label set, if it is not None. Otherwise `model_set`, or a standard ordinal
        scale whose names use the surface forms of `labels`.

    Raises:
        LabelError: A label is an outlier, or no candidate label set contains all the labels.
        InputError: `scale` or `labels` is invalid, or the labels match scales that conflict.
    """
    names = normalise_labels(labels)
    observed_set = LabelSet.from_labels(names)
    observed_keys = set(observed_set.keys)
    if scale is not None:
        candidates = [build_ordinal_scale(scale)]
    elif observed_keys <= set(model_set.keys) and model_set.keys != FIVE_CLASSES.keys:
        return model_set
    elif model_set.positions is None:
        candidates = [model_set]
    else:
        standard_scales = SENTIMENT_SCALES + _NUMERIC_SCALES
        candidates = [_rename_classes(standard, observed_set) for standard in standard_scales]
        candidates.append(model_set)
    matches = [candidate for candidate in candidates if observed_keys <= set(candidate.keys)]
    if not matches:
        closest_set, index = _find_first_mismatch(names, candidates)
        if scale is not None:
            raise LabelError(index, f"{names[index]!r} is not on the scale ({closest_set}).")
        cause = f"labels such as {names[index]!r} do not match the model's classes ({model_set})"
        hint = "Correct them, list them from worst to best with `scale`, or train a model on them."
        raise LabelError(index, f"{cause}, or the other labels. {hint}")
    if scale is None:
        check_no_outlier_labels(names, "Correct it, or list the labels, worst first, with `scale`.")
    return _select_scale(matches, observed_set)


def check_no_outlier_labels(labels: Sequence[str], hint: str) -> None:
    """Reject a rare label that would change the polarities of an otherwise standard scale.

    Args:
        labels: Normalised labels. A label is rare if it occurs at most twice, and at most once per
            `_MIN_ROWS_PER_OUTLIER` labels.
        hint: Advice to append to the error message.

    Raises:
        LabelError: There is such a label. `index` is the first occurrence of a rare label.
    """
    observed_set = LabelSet.from_labels(labels)
    class_indices, polarities = observed_set.find_indices(labels), observed_set.polarities
    is_rare = np.bincount(class_indices) <= min(2, len(labels) // _MIN_ROWS_PER_OUTLIER)
    inlier_set = LabelSet(tuple(np.array(observed_set.names)[~is_rare].tolist()))
    is_sentiment_scale = inlier_set.has_sentiment_names and len(inlier_set) > 1
    if not is_rare.any() or not (is_sentiment_scale or inlier_set in _NUMERIC_SCALES):
        return
    if polarities is None or (polarities[~is_rare] != inlier_set.polarities).any():
        index = int(is_rare[class_indices].argmax())
        cause = f"the label {labels[index]!r} is an outlier among {inlier_set}"
        raise LabelError(index, f"{cause}, and would change their meaning. {hint}")


def infer_tree_label_set(forest: Forest, model_set: LabelSet) -> LabelSet:
    """Infer the label set that the labels of `forest` index.

    Args:
        forest: Trees with class indices as labels.
        model_set: The label set of the model that will be evaluated or fine-tuned.

    Returns:
        `model_set`, except that `build_default_label_set` applies if a label is out of its range,
        or if it is the five sentiment classes and the trees appear to use only two or three.

    Raises:
        InputError: No node has a label.
    """
    n_classes = 1 + int(forest.labels.max(initial=UNLABELLED))
    if not n_classes:
        raise InputError(
            "No tree has a label. Labels are integers, as in (3 (2 a) (3 treat)); "
            "names are read as syntactic tags."
        )
    if n_classes > len(model_set):
        return build_default_label_set(n_classes)
    if model_set.keys == FIVE_CLASSES.keys and n_classes <= 3 and not _has_five_class_words(forest):
        return build_default_label_set(max(n_classes, 2))
    return model_set


def check_tree_labels(forest: Forest, label_set: LabelSet) -> None:
    """Check that no label of `forest` exceeds the last index of `label_set`.

    Args:
        forest: Trees with class indices as labels.
        label_set: The classes that the labels index.

    Raises:
        LabelError: A label is out of range. `index` is the first tree that has one.
    """
    if len(invalid_nodes := np.flatnonzero(forest.labels >= len(label_set))):
        tree_index = int(np.searchsorted(forest.roots, invalid_nodes[0], side="right")) - 1
        label = forest.labels[invalid_nodes[0]]
        cause = f"the tree has the label {label}, but the classes are 0 to {len(label_set) - 1}"
        raise LabelError(tree_index, f"{cause} ({label_set}). Correct it, or list all the classes.")


def build_ordinal_scale(labels: Sequence[object]) -> LabelSet:
    """Build a ranked label set from the user's `scale` argument.

    Args:
        labels: All possible labels, from worst to best.

    Returns:
        A label set with the normalised `labels` in the same order, and `is_ranked` set.

    Raises:
        InputError: There are fewer than two labels, or a label is missing or duplicated.
    """
    if len(LabelSet.from_labels(labels)) < max(len(labels), 2):
        raise InputError("`scale` must list two or more distinct labels, from worst to best.")
    return LabelSet(tuple(normalise_labels(labels)), is_ranked=True)


def build_default_label_set(n_classes: int) -> LabelSet:
    """Return sentiment classes if `n_classes` is 2, 3 or 5, and otherwise classes "0", "1", ..."""
    scale_by_size = {len(scale): scale for scale in SENTIMENT_SCALES}
    return scale_by_size.get(n_classes) or LabelSet(tuple(map(str, range(n_classes))))


def _has_five_class_words(forest: Forest) -> bool:
    """Return whether over half of the labelled non-root leaves have the label 2.

    Most words are neutral, so this distinguishes five-class trees without positive nodes from
    three-class trees, in which 2 is positive.
    """
    is_non_root_leaf = forest.is_word.copy()
    is_non_root_leaf[forest.roots] = False
    labels = forest.labels[is_non_root_leaf & (forest.labels != UNLABELLED)]
    return bool(2 * np.count_nonzero(labels == FIVE_CLASSES.neutral_index) > len(labels))


def _rename_classes(scale: LabelSet, observed_set: LabelSet) -> LabelSet:
    """Give `scale` the equivalent names in `observed_set`, such as `neg` or `4 stars`."""
    if scale.grades:
        name_by_grade = {parse_grade(key): key for key in observed_set.keys}
        return LabelSet(tuple(map(name_by_grade.get, scale.grades, scale.names)))
    if scale == _STAR_SCALE and scale.ratings:
        name_by_rating = {parse_rating(key): key for key in observed_set.keys}
        return LabelSet(tuple(map(name_by_rating.get, scale.ratings, scale.names)))
    return scale


def _select_scale(candidates: Sequence[LabelSet], observed_set: LabelSet) -> LabelSet:
    """Select the first candidate whose lowest and highest classes are both in `observed_set`.

    If there is none, select the first candidate, provided that all assign the same positions to
    the observed classes. `candidates` are in ascending order of size.
    """
    observed_positions = set()
    for scale in candidates:
        if {scale.keys[scale.order[0]], scale.keys[scale.order[-1]]} <= set(observed_set.keys):
            return scale
        if scale.positions is not None:
            observed_positions.add(tuple(scale.positions[scale.find_indices(observed_set.names)]))
    if len(observed_positions) > 1:
        choices = " or ".join(dict.fromkeys(",".join(scale.names) for scale in candidates))
        raise InputError(
            f"The labels ({observed_set}) are ambiguous: they match several scales, such as stars "
            f"or classes numbered from 0. List the scale, worst first, with `scale`: {choices}."
        )
    return candidates[0]


def _find_first_mismatch(labels: list[str], candidates: list[LabelSet]) -> tuple[LabelSet, int]:
    """Return the candidate that covers the most `labels`, and the index of the first it lacks."""
    counts = Counter(labels)
    names, frequencies = list(counts), np.array(list(counts.values()))
    coverage = [frequencies @ (scale.find_indices(names) != UNLABELLED) for scale in candidates]
    closest_set = candidates[np.argmax(coverage)]
    return closest_set, int(np.argmax(closest_set.find_indices(labels) == UNLABELLED))
