"""The Stanford Sentiment Treebank (Socher et al., 2013)."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from experiments.datasets.sources import SAMPLE, Source, locate_dataset, read_members
from experiments.datasets.synthetic_trees import generate_synthetic_trees
from rntn_jax.errors import InputError
from rntn_jax.files.decoding import decode_lines
from rntn_jax.labels.label_set import FIVE_CLASSES, LabelSet
from rntn_jax.labels.scale_inference import infer_tree_label_set
from rntn_jax.trees.brackets import MAX_CLASSES, parse_forest
from rntn_jax.trees.forest import UNLABELLED, Forest
from rntn_jax.trees.targets import Targets

SOURCE = Source(
    url="https://nlp.stanford.edu/sentiment/trainDevTestTrees_PTB.zip",
    sha256="5c613a4f673fc74097d523a2c83f38e0cc462984d847b82c7aaf36b01cbbbfcc",
    names=("trainDevTestTrees_PTB", "trees"),
)
_SPLIT_FILES = ("train.txt", "dev.txt", "test.txt")
_SAMPLE_SPLIT_SIZES = (900, 150, 150)


class Treebank(NamedTuple):
    """The three splits of a treebank.

    Attributes:
        train: The training trees.
        dev: The development trees.
        test: The test trees.
        is_synthetic: Whether the trees are the generated sample.
        classes: The explicit label set, or None to infer it from `train`.
        train_targets: Soft targets to train on instead of the labels of `train`, or None.
    """

    train: Forest
    dev: Forest
    test: Forest
    is_synthetic: bool = False
    classes: LabelSet | None = None
    train_targets: Targets | None = None

    @property
    def labels(self) -> LabelSet:
        """`classes` if set; otherwise sentiment names for 2, 3 or 5 classes, or else numbers."""
        return self.classes or infer_tree_label_set(self.train, FIVE_CLASSES)

    def convert_labels(self, classes: LabelSet, keep_neutral: bool = False) -> "Treebank":
        """Name the labels, or merge them into a coarser label set.

        Merging removes the labels that `classes` lacks, and the trees whose root has such a label.

        Args:
            classes: A name for every label, or a coarser sentiment scale.
            keep_neutral: Whether merging keeps all the training trees instead, and replaces each
                removed label with a uniform distribution in `train_targets`.

        Returns:
            A treebank whose label set is `classes`.

        Raises:
            InputError: `classes` has too few names, and the labels cannot be merged into it.
        """
        source_classes = self.labels
        if self.train.labels.max() < len(classes):
            return self._replace(classes=classes)
        if source_classes.compute_merge_matrix(classes) is None:
            raise InputError(
                f"The trees have the classes {source_classes}, but `classes` names {len(classes)}. "
                "Name every class, or a coarser sentiment scale such as negative,positive."
            )

        def merge_labels(trees: Forest) -> Forest:
            labels = classes.targets(trees.labels, source_classes).values
            is_removed = (labels == UNLABELLED) & (trees.labels != UNLABELLED)
            return replace(trees, labels=labels)[np.flatnonzero(~is_removed[trees.roots])]

        dev, test = merge_labels(self.dev), merge_labels(self.test)
        if not keep_neutral:
            return Treebank(merge_labels(self.train), dev, test, self.is_synthetic, classes)
        targets = classes.targets(self.train.labels, source_classes)
        distributions = targets.to_rows(len(classes)).astype(np.float32)
        distributions[~targets.has_target & (self.train.labels != UNLABELLED)] = 1 / len(classes)
        train = replace(self.train, labels=targets.values)
        return Treebank(train, dev, test, self.is_synthetic, classes, Targets(distributions))


def load_treebank(
    data: str | None = None,
    encoding: str = "utf-8",
    classes: Sequence[str] | None = None,
    keep_neutral: bool = False,
) -> Treebank:
    """Load the treebank, or other trees in the same layout.

    Args:
        data: The path of an archive or a directory with train.txt, dev.txt and test.txt; "sample"
            for synthetic trees; or None to read from `RNTN_DATA` if it is set, and otherwise
            download.
        encoding: The text encoding of the files.
        classes: Names for the labels 0, 1, ...; or a coarser sentiment scale to merge them into,
            such as ["negative", "positive"]. None infers the names.
        keep_neutral: Whether merging keeps all the training trees, with a uniform target
            distribution for each label that `classes` lacks.

    Returns:
        The three splits.

    Raises:
        InputError: The data cannot be found or downloaded, is malformed, or does not fit `classes`.
    """
    label_set = None if classes is None else LabelSet.from_names(classes)
    if data == SAMPLE:
        train, dev, test = (
            generate_synthetic_trees(n_trees, seed)
            for seed, n_trees in enumerate(_SAMPLE_SPLIT_SIZES)
        )
        treebank = Treebank(train, dev, test, is_synthetic=True)
    else:
        treebank = _read_treebank(locate_dataset(SOURCE, data), encoding, len(label_set or ()))
    return treebank if label_set is None else treebank.convert_labels(label_set, keep_neutral)


def _read_treebank(path: Path, encoding: str, min_classes: int) -> Treebank:
    if path.suffix == ".txt":
        _parse_split(path.read_bytes(), path, encoding)  # a parse error is more useful to report
        raise InputError(
            f"{path} is a single file. Pass a directory that contains {', '.join(_SPLIT_FILES)}."
        )
    files: dict[str, tuple[bytes, Path]] = {}
    for member, content in read_members(path, lambda name: _normalise_name(name) in _SPLIT_FILES):
        file_name = _normalise_name(member)
        if file_name in files:
            raise InputError(
                f"{path} contains more than one {file_name}, including {member}. "
                "Pass a directory with one copy."
            )
        files[file_name] = content, path / member
    if missing_files := [file_name for file_name in _SPLIT_FILES if file_name not in files]:
        raise InputError(f"{path} does not contain {' or '.join(missing_files)}.")
    train_file, dev_file, test_file = (files[file_name] for file_name in _SPLIT_FILES)
    train = _parse_split(*train_file, encoding)
    n_classes = max(min_classes, _infer_class_count(train))
    if train.labels.max() >= n_classes:
        _parse_split(*train_file, encoding, n_classes)  # raises with the line of the outlier label
    dev = _parse_split(*dev_file, encoding, n_classes)
    test = _parse_split(*test_file, encoding, n_classes)
    return Treebank(train, dev, test)


def _infer_class_count(trees: Forest) -> int:
    """Count the classes, at least 5. A high label that occurs only once or twice is an outlier."""
    label_counts = np.bincount(trees.labels[trees.labels != UNLABELLED])
    return max(len(FIVE_CLASSES), 1 + int(np.flatnonzero(label_counts > 2).max(initial=0)))


def _normalise_name(member: PurePosixPath) -> str:
    """Map the corrected treebank's two-class names, such as train-binary.txt, to `_SPLIT_FILES`."""
    return member.name.replace("-binary.", ".")


def _parse_split(content: bytes, path: Path, encoding: str, n_classes: int = MAX_CLASSES) -> Forest:
    lines = decode_lines(io.BytesIO(content), path, encoding)
    forest = parse_forest(lines, path, n_classes=n_classes)
    if (forest.labels == UNLABELLED).all():
        raise InputError(f"{path} contains no tree with a sentiment label.")
    return forest
