import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cloudpickle
import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache.compilation_cache import reset_cache
from support import ROOT

import rntn_jax
from rntn_jax import Composition, Config, new_model, parse_forest
from rntn_jax.runtime import compilation_cache
from rntn_jax.runtime.configuration import configure_jax

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PREDICTION_SCRIPT = """
import pickle, sys, jax
events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event.split("/")[-1]))
jax.jit(lambda x: x + 1)(1)  # before the cache is enabled
label = pickle.load(sys.stdin.buffer).predict("A superb film.").label
print(label, events.count("cache_hits"), events.count("cache_misses"), sep=",")
"""


@pytest.fixture
def directory(tmp_path, monkeypatch):
    """The cache directory, for JAX settings that are restored after the test."""
    monkeypatch.setenv("RNTN_CACHE", str(tmp_path))
    monkeypatch.setattr(compilation_cache, "_MIN_COMPILE_SECONDS", 0)
    original_options = {name: value for name, value in jax.config.values.items() if "cache" in name}
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 1)
    yield tmp_path / "executables"
    for name, value in original_options.items():
        if jax.config.values[name] != value:
            jax.config.update(name, value)
    reset_cache()


@pytest.fixture
def restart(directory, monkeypatch):
    """A function that configures JAX as a new process would, with `user_directory` as its cache."""
    listeners = []
    register_listener = jax.monitoring.register_event_duration_secs_listener
    monkeypatch.setattr(jax.monitoring, "register_event_duration_secs_listener", listeners.append)

    def unregister_listeners():
        while listeners:
            jax.monitoring.unregister_event_duration_listener(listeners.pop())

    def restart_jax(user_directory=None):
        unregister_listeners()
        jax.config.update("jax_compilation_cache_dir", user_directory)
        reset_cache()
        compilation_cache.enable_compilation_cache.cache_clear()
        configure_jax()
        for listener in listeners:
            register_listener(listener)

    yield restart_jax
    unregister_listeners()


def multiply_and_detect_hit(factor=2):
    """Compile and check a multiplication by `factor`, and return whether it was a cache hit."""
    events = []

    def record_event(event, **_):
        events.append(event)

    jax.monitoring.register_event_listener(record_event)
    result = jax.jit(lambda x: factor * x)(np.float32([1, 2]))
    jax.monitoring.unregister_event_listener(record_event)
    assert result.tolist() == [factor, 2 * factor]
    return "/jax/compilation_cache/cache_hits" in events


def test_an_executable_is_reused_only_for_the_same_computation(restart, directory):
    restart()
    assert not multiply_and_detect_hit()
    restart()
    assert multiply_and_detect_hit()
    assert not multiply_and_detect_hit(3)
    assert len(list(directory.glob("*-cache"))) == 2


def test_models_of_the_same_shapes_do_not_share_an_executable():
    forest = parse_forest("(3 (2 a) (4 b))")
    builtin_model = new_model(Config("rntn", 0, dim=4), forest)
    negated = Composition(builtin_model.composition.init, lambda _, product, *__: -product)
    custom_model = new_model(Config("rntn", 0, dim=4), forest, composition=negated)
    builtin_output, *custom_outputs = (
        model.probabilities(forest)[0]
        for model in (builtin_model, custom_model, replace(builtin_model, composition=negated))
    )
    assert not any(np.allclose(builtin_output, output) for output in custom_outputs)


def test_a_directory_that_the_user_has_set_is_not_replaced(restart, directory, tmp_path):
    restart(str(tmp_path / "custom"))
    assert jax.config.jax_compilation_cache_dir == str(tmp_path / "custom")
    assert jax.config.jax_persistent_cache_min_compile_time_secs == 1
    assert not directory.exists()


def test_a_cache_that_the_user_has_disabled_stays_disabled(restart, directory):
    jax.config.update("jax_enable_compilation_cache", False)
    restart()
    assert not directory.exists()


def test_a_multi_host_run_has_no_cache(restart, directory, monkeypatch):
    monkeypatch.setattr(jax.distributed, "is_initialized", lambda: True)
    restart()
    assert not directory.exists()


def test_platformdirs_is_optional(restart, monkeypatch):
    monkeypatch.delenv("RNTN_CACHE")
    monkeypatch.setitem(sys.modules, "platformdirs", None)
    restart()
    assert not multiply_and_detect_hit()


@pytest.mark.parametrize(
    "corrupt_fn",
    [lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], lambda data: data[:100]],
    ids=["bit flip", "truncation"],
)
def test_a_corrupt_entry_is_recompiled_and_replaced(restart, directory, corrupt_fn):
    restart()
    multiply_and_detect_hit()
    (entry,) = directory.glob("*-cache")
    entry.write_bytes(corrupt_fn(entry.read_bytes()))
    restart()
    assert not multiply_and_detect_hit()
    restart()
    assert multiply_and_detect_hit()


def test_a_cache_directory_that_cannot_be_created_is_ignored(restart, directory):
    directory.write_text("not a directory")
    restart()
    assert not multiply_and_detect_hit()


def test_a_read_only_cache_serves_hits_without_warnings(restart, monkeypatch):
    def raise_permission_error(*_, **__):
        raise PermissionError("Read-only file system")

    restart()
    multiply_and_detect_hit()
    monkeypatch.setattr(Path, "write_bytes", raise_permission_error)  # root ignores file modes
    monkeypatch.setattr(Path, "unlink", raise_permission_error)
    restart()
    assert multiply_and_detect_hit()
    assert not multiply_and_detect_hit(3)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
@pytest.mark.parametrize("cause", ["owner", "directory mode", "parent mode"])
def test_a_directory_that_another_user_can_modify_is_not_read(
    restart, directory, monkeypatch, cause
):
    restart()
    multiply_and_detect_hit()
    if cause == "owner":
        monkeypatch.setattr(os, "getuid", lambda: -5)
    else:
        (directory if cause == "directory mode" else directory.parent).chmod(0o777)
    restart()
    assert not multiply_and_detect_hit()


def test_the_oldest_entries_are_evicted_and_other_files_remain(restart, directory, monkeypatch):
    restart()
    multiply_and_detect_hit()
    (entry,) = directory.glob("*-cache")
    monkeypatch.setattr(compilation_cache, "_MAX_CACHE_BYTES", 2.5 * entry.stat().st_size)
    (directory / "notes.txt").touch()
    for factor in range(3, 6):
        multiply_and_detect_hit(factor)
    assert len(list(directory.iterdir())) == 5  # two entries, their checksums and notes.txt
    assert (directory / "notes.txt").exists()
    assert multiply_and_detect_hit(5)


def test_training_executables_do_not_depend_on_the_training_data(restart, directory):
    def train_and_list_entries(tree):
        jax.clear_caches()
        forest, config = parse_forest([tree] * 4), Config("rntn", 0, dim=4, epochs=1)
        rntn_jax.train(new_model(config, forest), config, forest, forest)
        return set(directory.glob("*-cache"))

    restart()
    entries = train_and_list_entries("(4 (2 Zyxwvu) (0 lied))")
    assert entries
    assert train_and_list_entries("(4 (1 Abcdef) (3 smiled))") == entries


def test_concurrent_processes_with_an_unpickled_analyser_fill_the_cache_silently(tmp_path):
    analyser = rntn_jax.load()
    expected_label = analyser.predict("A superb film.").label

    def predict_in_subprocess(_):
        process = subprocess.run(
            [sys.executable, "-c", PREDICTION_SCRIPT],
            input=cloudpickle.dumps(analyser),
            env=os.environ | {"RNTN_CACHE": str(tmp_path)},
            cwd=ROOT,
            capture_output=True,
        )
        assert process.stderr == b""
        label, hit_count, miss_count = process.stdout.decode().split(",")
        assert label == expected_label
        return int(hit_count), int(miss_count)

    with ThreadPoolExecutor() as executor:
        list(executor.map(predict_in_subprocess, range(2)))
    hit_count, miss_count = predict_in_subprocess(None)
    assert hit_count >= 2  # the parser and the model
    assert miss_count <= 1  # the projections compile in about `_MIN_COMPILE_SECONDS`
