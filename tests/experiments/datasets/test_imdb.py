import tarfile

import pytest
from support import build_zip_archive

from experiments.datasets.imdb import load_reviews, load_table
from rntn_jax.errors import InputError

KAGGLE_FILES = {
    "labeledTrainData.tsv": b'id\tsentiment\treview\n"1_9"\t1\t"A \\"gem\\""\n"2_1"\t0\t"Grim"\n',
    "testData.tsv": b'id\treview\n"3_10"\t"Fine"\n',
    "unlabeledTrainData.tsv": b'id\treview\n"4_0"\t"Long"\n',
}
STANFORD_FILES = {
    "aclImdb/train/neg/0_2.txt": b"Grim",
    "aclImdb/train/pos/0_9.txt": "Wait\x85 for it".encode(),
    "aclImdb/train/unsup/0_0.txt": b"Long",
    "aclImdb/train/urls_neg.txt": b"film-a\n",
    "aclImdb/train/urls_pos.txt": b"film-b\n",
    "aclImdb/test/pos/0_7.txt": b"Fine",
}


def write_files(files, directory):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return directory


ZIPPED_KAGGLE_FILES = {
    f"{name}.zip": build_zip_archive({name: content}) for name, content in KAGGLE_FILES.items()
}


@pytest.mark.parametrize("is_archive", [False, True])
def test_the_stanford_layout_loads_from_a_directory_or_an_archive(tmp_path, is_archive):
    path = write_files(STANFORD_FILES, tmp_path / "données")
    if is_archive:
        with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
            archive.add(path, ".")
        path = tmp_path / "a.tar.gz"
    train, test, unlabelled, _ = load_reviews(str(path))
    assert (train.texts, train.labels.tolist()) == (["Grim", "Wait\x85 for it"], [0, 1])
    assert train.films == ["film-a", "film-b"]
    assert (test.labels.tolist(), unlabelled.texts) == ([1], ["Long"])


@pytest.mark.parametrize(
    ("files", "relative_path"),
    [
        (KAGGLE_FILES, ""),
        (ZIPPED_KAGGLE_FILES, ""),
        (KAGGLE_FILES | ZIPPED_KAGGLE_FILES, ""),
        ({"all.zip": build_zip_archive(ZIPPED_KAGGLE_FILES)}, "all.zip"),
    ],
)
def test_kaggle_files_load_zipped_or_unzipped(tmp_path, files, relative_path):
    train, test, unlabelled, _ = load_reviews(str(write_files(files, tmp_path) / relative_path))
    assert (train.texts, train.labels.tolist()) == (['A "gem"', "Grim"], [1, 0])
    assert (test.ids, test.labels, unlabelled.texts) == (["3_10"], None, ["Long"])


def test_a_single_table_loads_as_the_training_split(tmp_path):
    (tmp_path / "custom.csv").write_text("Text;Label\nFine;Positive\nGrim;0.0\n")
    train, test, _, _ = load_reviews(str(tmp_path / "custom.csv"))
    assert (train.labels.tolist(), test.texts) == ([1, 0], [])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"labeledTrainData.tsv": b"review\tsentiment\na\t1\nb\t8\n"},
            "line 3: the sentiment is '8'",
        ),
        (
            KAGGLE_FILES | {"testData.tsv": b"id\treview\n1\n"},
            r"testData.tsv, line 2: the row has 1",
        ),
        (KAGGLE_FILES | {"testData.tsv": b"id\treview\n"}, "testData.tsv contains no reviews"),
        (
            ZIPPED_KAGGLE_FILES | {"testData.tsv": b"id\treview\n1\tOther\n"},
            "both testData.tsv and .* differ",
        ),
        ({"labeledTrainData.tsv.zip": b"PK"}, "labeledTrainData.tsv.zip is not a valid .zip"),
        ({"labeledTrainData.tsv": b"1\t0\tGrim\n"}, r"line 1: no text column.* review,.*tweet\.$"),
        ({"notes.txt": b""}, "nor Kaggle's labeledTrainData.tsv"),
    ],
)
def test_invalid_files_raise_a_descriptive_error(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_reviews(str(write_files(files, tmp_path)))


def test_a_partly_labelled_test_table_is_rejected(tmp_path):
    (tmp_path / "test.csv").write_text("review,sentiment\nFine,1\nGrim,\n")
    with pytest.raises(InputError, match="line 3: the sentiment is missing"):
        load_table(tmp_path / "test.csv")
