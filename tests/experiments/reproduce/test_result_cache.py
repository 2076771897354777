import numpy as np
import pytest

from experiments.reproduce.result_cache import ResultCache


def raise_interrupt():
    raise KeyboardInterrupt


def test_only_completed_results_with_same_dataset_seed_and_settings_are_reused(tmp_path):
    cache = ResultCache(tmp_path, ["a review"], seed=0)
    cache.get_or_compute("result", {"rank": 5}, lambda: {"accuracy": [0.25, 0.5]})
    reopened_cache = ResultCache(tmp_path, ["a review"], seed=0)
    arrays = reopened_cache.get_or_compute("result", {"rank": 5}, raise_interrupt)
    assert arrays["accuracy"].tolist() == [0.25, 0.5]
    for dataset, seed, rank in (["another"], 0, 5), (["a review"], 1, 5), (["a review"], 0, 6):
        cache = ResultCache(tmp_path, dataset, seed)
        with pytest.raises(KeyboardInterrupt):
            cache.get_or_compute("result", {"rank": rank}, raise_interrupt)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    "corrupt_fn",
    [
        lambda content: b"",
        lambda content: content[:-30],
        lambda content: content.replace(b"\x07" * 8, b"\x01" * 8, 1),
    ],
)
def test_corrupt_result_is_recomputed(tmp_path, corrupt_fn):
    cache, arrays = ResultCache(tmp_path, [], seed=0), {"counts": np.full(10_000, 7, np.int8)}
    cache.get_or_compute("result", {}, lambda: arrays)
    (path,) = tmp_path.iterdir()
    path.write_bytes(corrupt_fn(path.read_bytes()))
    assert (cache.get_or_compute("result", {}, lambda: arrays)["counts"] == 7).all()
    assert (cache.get_or_compute("result", {}, raise_interrupt)["counts"] == 7).all()


def test_result_is_returned_when_cache_is_unwritable(tmp_path):
    (tmp_path / "file").touch()
    cache = ResultCache(tmp_path / "file" / "cache", [], seed=0)
    assert cache.get_or_compute("result", {}, lambda: {"n": [1]})["n"].tolist() == [1]
