import hashlib
import io
import tarfile
import threading
import tomllib
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from support import ROOT

from experiments.datasets import sources
from experiments.datasets.sources import Source, locate_dataset, read_members
from experiments.datasets.sst import load_treebank
from rntn_jax import InputError


@pytest.fixture
def archive(tmp_path):
    path = tmp_path / "served" / "trainDevTestTrees_PTB.zip"
    path.parent.mkdir()
    with zipfile.ZipFile(path, "w") as zip_file:
        for split in "train", "dev", "test":
            zip_file.writestr(f"trees/{split}.txt", f"\ufeff(3 (2 a) (3 {split}))\r\n\r\n")
    return path


@pytest.fixture
def source(archive, tmp_path, monkeypatch):
    monkeypatch.delenv("RNTN_DATA", raising=False)
    monkeypatch.setenv("RNTN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=archive.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/{archive.name}"
        yield Source(url, hashlib.sha256(archive.read_bytes()).hexdigest(), ("trees",))
        server.shutdown()


def test_a_dataset_is_downloaded_once(source, archive):
    content = archive.read_bytes()
    assert locate_dataset(source, None).read_bytes() == content
    archive.unlink()
    assert locate_dataset(source, None).read_bytes() == content


@pytest.mark.parametrize(
    "corrupt_archive", [lambda path: path.unlink(), lambda path: path.write_bytes(b"PK")]
)
def test_a_failed_download_leaves_no_file_and_lists_alternatives(
    source, archive, tmp_path, corrupt_archive
):
    corrupt_archive(archive)
    with pytest.raises(InputError, match=f"{source.url}.*RNTN_DATA.*--data=PATH.*--data=sample"):
        locate_dataset(source, None)
    assert not list((tmp_path / "cache").iterdir())


@pytest.fixture
def manifest(source, tmp_path, monkeypatch):
    base_url, _, file_name = source.url.rpartition("/")
    entries = "".join(
        f'[{dataset}]\nbase_url = "{base_url}"\nfiles."a.zip" = ["{file_name}", "{sha256}"]\n'
        for dataset, sha256 in [("valid", source.sha256), ("mismatched", "0" * 64)]
    )
    (tmp_path / "published.toml").write_text(entries)
    monkeypatch.setattr(sources, "_MANIFEST_PATH", tmp_path / "published.toml")


def test_the_checksum_of_a_downloaded_file_is_verified(manifest, archive):
    assert sources.locate_published_file("valid", "a.zip").read_bytes() == archive.read_bytes()
    with pytest.raises(InputError, match=r"Could not download mismatched-a\.zip"):
        sources.locate_published_file("mismatched", "a.zip")
    archive.unlink()  # the other dataset's a.zip must not have evicted this one from the cache
    assert sources.locate_published_file("valid", "a.zip").is_file()


def test_the_checksum_of_a_file_in_the_data_directory_is_verified(
    manifest, archive, tmp_path, monkeypatch
):
    monkeypatch.setenv("RNTN_DATA", str(tmp_path))
    (tmp_path / "valid").mkdir()
    local_path = archive.rename(tmp_path / "valid" / "a.zip")
    assert sources.locate_published_file("valid", "a.zip") == local_path
    local_path.write_bytes(b"truncated")
    with pytest.raises(InputError, match="wrong SHA-256 checksum"):
        sources.locate_published_file("valid", "a.zip")


def test_every_published_dataset_is_credited():
    for dataset in tomllib.loads(sources._MANIFEST_PATH.read_text()):
        assert (ROOT / "third_party" / f"{dataset}.md").is_file()


def test_archives_and_directories_load_the_same_treebank(archive, tmp_path, monkeypatch):
    zipfile.ZipFile(archive).extractall(tmp_path / "données")
    with tarfile.open(tmp_path / "trees.tar.xz", "w:xz") as tar_file:
        tar_file.add(tmp_path / "données" / "trees", "trees")
    for directory in archive.parent, tmp_path / "données", tmp_path:
        monkeypatch.setenv("RNTN_DATA", str(directory))
        assert load_treebank().dev.words == ["a", "dev"]


def test_reading_an_archive_writes_nothing_and_enforces_the_size_limit(tmp_path, monkeypatch):
    path = tmp_path / "in" / "trees.tar"
    path.parent.mkdir()
    with tarfile.open(path, "w") as tar_file:
        member = tarfile.TarInfo("../train.txt")
        member.size = 100
        tar_file.addfile(member, io.BytesIO(bytes(100)))
    assert len(list(read_members(path, bool))) == 1
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]
    monkeypatch.setattr(sources, "MAX_UNCOMPRESSED_BYTES", 99)
    with pytest.raises(InputError, match=r"uncompressed size of .* exceeds"):
        list(read_members(path, bool))


@pytest.mark.real_data
def test_the_real_treebank_has_its_published_size():
    sizes = [(len(split), len(split.sizes)) for split in load_treebank()[:3]]
    assert sizes == [(8544, 318582), (1101, 41447), (2210, 82600)]


def test_the_two_class_files_of_the_corrected_treebank_load(tmp_path):
    for split in "train", "dev", "test":
        (tmp_path / f"{split}-binary.txt").write_text(f"(1 (-1 (-1 a)) (1 {split}))\n")
    dev = load_treebank(str(tmp_path)).dev
    assert (dev.words, dev.labels.tolist()) == (["a", "dev"], [1, -1, 1])


def test_a_corrupt_cached_file_is_downloaded_again(source, archive):
    locate_dataset(source, None).write_bytes(b"PK")
    assert locate_dataset(source, None).read_bytes() == archive.read_bytes()


def test_a_download_needs_no_writable_cache_and_hides_progress_without_a_tty(
    source, archive, monkeypatch, capsys
):
    monkeypatch.setenv("RNTN_CACHE", str(archive / "not a directory"))
    assert locate_dataset(source, None).read_bytes() == archive.read_bytes()
    assert "%|" not in capsys.readouterr().err
