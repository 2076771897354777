import pytest

from experiments.common.cache import get_or_create_cached_file

CONTENT = "one\ntwo\n"


def write_content(path):
    path.write_text(CONTENT)


def fail_on_cache_miss(path):
    raise AssertionError(f"Unexpected cache miss for {path}.")


@pytest.mark.parametrize("corrupt_content", ["", "one\n", "one\ntoo\n"])
def test_corrupt_file_is_recreated(corrupt_content):
    key = corrupt_content  # a separate cache entry for each case
    get_or_create_cached_file("words.txt", key, write_content).write_text(corrupt_content)
    assert get_or_create_cached_file("words.txt", key, write_content).read_text() == CONTENT
    assert get_or_create_cached_file("words.txt", key, fail_on_cache_miss).read_text() == CONTENT


def test_unwritable_cache_falls_back_to_temporary_directory(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()  # a file as the parent, because root ignores permissions
    monkeypatch.setenv("RNTN_CACHE", str(tmp_path / "file" / "cache"))
    assert get_or_create_cached_file("words.txt", 1, write_content).read_text() == CONTENT
    assert get_or_create_cached_file("words.txt", 1, fail_on_cache_miss).read_text() == CONTENT
    assert caplog.text.count("RNTN_CACHE") == 1
