"""The Large Movie Review Dataset (Maas et al., 2011), in Stanford's or Kaggle's layout."""

import io
import json
import random
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int
from tqdm import tqdm

from experiments.common.cache import get_or_create_cached_file
from experiments.datasets import kaggle
from experiments.datasets.kaggle import ReviewRecord
from experiments.datasets.sources import (
    SAMPLE,
    ArchiveMember,
    Source,
    locate_dataset,
    read_members,
)
from experiments.datasets.synthetic_reviews import generate_synthetic_review
from rntn_jax.errors import InputError
from rntn_jax.files.decoding import decode_lines

SOURCE = Source(
    url="https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz",
    sha256="c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe",
    names=("aclImdb", "aclImdb_v1"),
)
_REVIEW_PATH = re.compile(r"(?:^|/)(train|test)/(neg|pos|unsup)/(\d+)_\d+\.txt$")
_FILM_URLS_PATH = re.compile(r"(?:^|/)(train|test)/urls_(neg|pos|unsup)\.txt$")
_LABEL_BY_CATEGORY = {"neg": 0, "pos": 1, "unsup": None}


class Reviews(NamedTuple):
    """One split of the dataset, as columns.

    Attributes:
        ids: The id of each review. An id contains the rating, so it must never be a feature.
        texts: The raw text of each review, including HTML.
        labels: 0 for negative and 1 for positive, or None unless every review has a label.
        films: An identifier of each review's film, or None unless every review has one.
    """

    ids: list[str]
    texts: list[str]
    labels: Int[np.ndarray, " reviews"] | None
    films: list[str] | None


class Dataset(NamedTuple):
    """The three splits of the dataset.

    Attributes:
        train: The labelled training reviews.
        test: The test reviews, which may be empty or unlabelled.
        unlabelled: Reviews for unsupervised training, which may be empty.
        is_synthetic: Whether the reviews are the generated sample.
    """

    train: Reviews
    test: Reviews
    unlabelled: Reviews
    is_synthetic: bool = False


def load_reviews(data: str | None = None, encoding: str = "utf-8") -> Dataset:
    """Load the IMDB reviews, or other reviews in the same formats.

    Args:
        data: The path of an archive, a directory or a single table; "sample" for synthetic
            reviews; or None to read from `RNTN_DATA` if it is set, and otherwise download.
        encoding: The text encoding of the files.

    Returns:
        The splits. A single table is the training split, and the other two are empty.

    Raises:
        InputError: The data cannot be found or downloaded, or is malformed.
    """
    if data == SAMPLE:
        train, test, unlabelled = map(_to_reviews, _generate_sample_splits())
        return Dataset(train, test, unlabelled, is_synthetic=True)
    path = locate_dataset(SOURCE, data)
    if path.is_dir():
        splits = _read_splits(path, encoding)
    elif kaggle.is_table(path.name):
        splits = [kaggle.read_table(path.read_bytes(), str(path), encoding, labelled=True), [], []]
    else:
        cache_path = get_or_create_cached_file(
            "reviews.json",
            [path, encoding],
            lambda output_path: output_path.write_text(json.dumps(_read_splits(path, encoding))),
        )
        splits = json.loads(cache_path.read_bytes())
    train, test, unlabelled = map(_to_reviews, splits)
    return Dataset(train, test, unlabelled)


def load_table(path: Path, encoding: str = "utf-8") -> Reviews:
    """Load one table of reviews.

    Args:
        path: The table file. It must have a label in every row or in none.
        encoding: The text encoding of the file.

    Returns:
        The reviews, without films.

    Raises:
        InputError: The table is malformed or empty, or a label is invalid.
    """
    return _to_reviews(kaggle.read_table(path.read_bytes(), str(path), encoding, labelled=False))


def _read_splits(path: Path, encoding: str) -> list[list[ReviewRecord]]:
    """Read the train, test and unlabelled records. Stanford's layout takes precedence."""
    reader = read_members(
        path, lambda name: _is_stanford_file(name) or kaggle.match_file_stem(name) is not None
    )
    members = list(tqdm(reader, "Reading reviews", unit=" files", leave=False, disable=None))
    stanford_members = (member for member in members if _is_stanford_file(member[0]))
    splits = _parse_stanford_splits(stanford_members, path, encoding)
    if not splits[0]:
        kaggle_members = (member for member in members if kaggle.match_file_stem(member[0]))
        splits = kaggle.read_splits(kaggle_members, path, encoding)
    if not splits[0]:
        raise InputError(
            f"{path} contains neither reviews under train/pos and train/neg, "
            f"nor Kaggle's {kaggle.TRAIN_FILE_STEM}.tsv."
        )
    return splits


def _is_stanford_file(name: PurePosixPath) -> bool:
    return bool(_REVIEW_PATH.search(str(name)) or _FILM_URLS_PATH.search(str(name)))


def _parse_stanford_splits(
    members: Iterable[ArchiveMember], path: Path, encoding: str
) -> list[list[ReviewRecord]]:
    texts: dict[tuple[int, str, str, str], str] = {}  # by index, split, category and review id
    film_urls: dict[tuple[str, str], dict[int, str]] = {}  # by split and category, then by index
    for name, content in members:
        text = "".join(decode_lines(io.BytesIO(content), f"{path}/{name}", encoding))
        if review_match := _REVIEW_PATH.search(str(name)):
            split, category, index = review_match.groups()
            key = int(index), split, category, name.stem
            if key in texts:
                raise InputError(
                    f"{path} contains {review_match[0]} twice. Pass a directory with one copy."
                )
            texts[key] = text
        elif urls_match := _FILM_URLS_PATH.search(str(name)):
            split, category = urls_match.groups()
            film_urls[split, category] = dict(enumerate(text.split()))
    splits: dict[str, list[ReviewRecord]] = {"train": [], "test": [], "unsup": []}
    for (index, split, category, review_id), text in sorted(texts.items()):
        film = film_urls.get((split, category), {}).get(index)
        record = review_id, text, _LABEL_BY_CATEGORY[category], film
        splits[category if category == "unsup" else split].append(record)
    return list(splits.values())


def _generate_sample_splits() -> list[list[ReviewRecord]]:
    rng = random.Random(0)
    return [
        [
            (f"{split}-{i}", generate_synthetic_review(i % 2, rng), label, f"{split}-film-{i // 4}")
            for i in range(400)
            for label in [None if split == "unlabelled" else i % 2]
        ]
        for split in ("train", "test", "unlabelled")
    ]


def _to_reviews(records: list[ReviewRecord]) -> Reviews:
    columns: list[list[Any]] = [[record[field] for record in records] for field in range(4)]
    ids, texts, labels, films = columns
    return Reviews(
        ids,
        texts,
        np.array(labels) if labels and None not in labels else None,
        films if films and None not in films else None,
    )
