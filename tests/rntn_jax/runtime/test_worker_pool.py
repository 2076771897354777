import itertools
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from functools import partial

import jax
import numpy as np
import pytest
from support import ROOT, sleep_and_get_pid

import rntn_jax
from rntn_jax.runtime import worker_pool, worker_process
from rntn_jax.runtime.worker_pool import map_on_devices
from rntn_jax.runtime.worker_process import WorkerProcess

pytestmark = [
    pytest.mark.usefixtures("cpu_default_device"),
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals"),
]

# It has no `__main__` guard. It prints a line when a worker process starts, and when it responds.
SCRIPT = """
import os, signal, sys, time, jax
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_platforms", "cpu")
from support import sleep_and_get_pid
from rntn_jax.runtime import worker_pool

print("script", flush=True)
list(worker_pool.map_on_devices(sleep_and_get_pid, range(6), use_worker_processes=True))
assert "joblib" not in sys.modules
worker_pool._get_cpu_quota = lambda: 2
results = worker_pool.map_on_devices(sleep_and_get_pid, range(9999), use_worker_processes=True)
try:
    import multiprocessing
    next(result for result in results if multiprocessing.active_children())
    time.sleep(0.1)
    print("started", flush=True)
    next(pid for _, pid in results if pid != os.getpid())
    print("responded", flush=True)
    sys.stdin.read()
except KeyboardInterrupt:
    pass
"""

# A test module cannot be imported by name, so a worker process gets its functions from this one.
TASKS_MODULE = """
import gc, os, time

def raise_in_worker(parent_pid, item):
    time.sleep(0.02)
    if item > 0 and os.getpid() != parent_pid:
        raise ZeroDivisionError("from the worker")

def get_jax_settings(item):
    import jax
    time.sleep(0.02)
    return os.getpid(), (len(jax.devices()), jax.config.jax_enable_compilation_cache)

def exit_while_sending(n_bytes):
    import multiprocessing.connection
    def send_half(connection, data):
        os.write(connection.fileno(), data[: len(data) // 2])
        if len(data) > 4:
            os._exit(1)
    if n_bytes:
        multiprocessing.connection.Connection._send = send_half
    return bytes(n_bytes)

def sleep_and_count_collections(seconds):
    time.sleep(seconds)
    return gc.get_stats()[-1]["collections"]

class PickleCounter:
    count = 0
    def __call__(self, item):
        time.sleep(0.02)
        return item, os.getpid()
    def __reduce__(self):
        PickleCounter.count += 1
        return PickleCounter, ()
"""


@pytest.fixture(autouse=True)
def quota_of_three_cores(monkeypatch):
    monkeypatch.setattr(worker_pool, "_get_cpu_quota", lambda: 3)


@pytest.fixture
def tasks(tmp_path, monkeypatch):
    (tmp_path / "worker_tasks.py").write_text(TASKS_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("worker_tasks")
    del sys.modules["worker_tasks"]


def map_long_input(fn):
    return map_on_devices(fn, range(9999), use_worker_processes=True)


def consume_until_worker_responds(results):
    items = []
    for item, pid in results:
        items.append(item)
        if pid != os.getpid():
            return items, pid
    raise AssertionError("No worker process responded.")


def test_a_long_input_starts_a_worker_that_exits_when_the_iterator_closes(tasks, caplog):
    results = map_long_input(tasks.PickleCounter())
    items, worker_pid = consume_until_worker_responds(results)
    items += [item for item, _ in itertools.islice(results, 20)]
    assert items == list(range(len(items)))
    results.close()
    with pytest.raises(ProcessLookupError):
        os.kill(worker_pid, 0)
    assert tasks.PickleCounter.count == 1
    assert caplog.text == ""


def test_a_killed_worker_loses_no_result(caplog):
    results = map_long_input(sleep_and_get_pid)
    items, worker_pid = consume_until_worker_responds(results)
    os.kill(worker_pid, signal.SIGKILL)
    items += [item for item, _ in itertools.islice(results, 40)]
    assert items == list(range(len(items)))
    assert "A worker process failed" in caplog.text
    results.close()


def test_a_worker_that_dies_while_sending_a_result_does_not_hang_the_parent(tasks):
    process = WorkerProcess(pickle.dumps(tasks.exit_while_sending), 0, {})
    with pytest.raises(BrokenExecutor):
        ThreadPoolExecutor().submit(process.apply, 100).result(timeout=60)
    process.close()


def test_a_worker_closed_during_startup_leaves_no_thread():
    original_threads = set(threading.enumerate())
    process = WorkerProcess(bytes(2**20), 0, {})  # more than a pipe can buffer
    process.close()
    for thread in set(threading.enumerate()) - original_threads:
        thread.join(timeout=10)
        assert not thread.is_alive()


def test_lokys_periodic_memory_check_is_disabled(tasks):
    process = WorkerProcess(pickle.dumps(tasks.sleep_and_count_collections), 0, {})
    counts = [process.apply(seconds) for seconds in (1.1, 0)]  # the check is due every second
    process.close()
    assert counts[0] == counts[1]


def test_an_exception_in_a_worker_reaches_the_caller(tasks):
    with pytest.raises(ZeroDivisionError, match="from the worker"):
        list(map_long_input(partial(tasks.raise_in_worker, os.getpid())))


def test_threads_do_the_work_if_a_worker_cannot_start(caplog):
    unpicklable_fn = partial(lambda _, item: sleep_and_get_pid(item), threading.Lock())
    results = map_on_devices(unpicklable_fn, range(30), use_worker_processes=True)
    assert list(results) == [(index, os.getpid()) for index in range(30)]
    assert caplog.text.count("A worker process failed") == 1


def test_a_worker_has_one_device_and_the_parents_cache_setting(tasks, monkeypatch):
    values = jax.config.values | {"jax_enable_compilation_cache": False}
    monkeypatch.setattr(type(jax.config), "values", values)
    results = map_long_input(tasks.get_jax_settings)
    assert next(settings for pid, settings in results if pid != os.getpid()) == (1, False)
    results.close()


@pytest.mark.parametrize(
    ("n_items", "use_worker_processes", "cpu_quota"), [(6, True, 3), (40, False, 3), (40, True, 1)]
)
def test_no_process_starts_for_a_short_input_or_unless_enabled_and_within_the_quota(
    monkeypatch, n_items, use_worker_processes, cpu_quota
):
    monkeypatch.setattr(worker_process, "WorkerProcess", lambda *_: pytest.fail("started"))
    monkeypatch.setattr(worker_pool, "_get_cpu_quota", lambda: cpu_quota)
    results = map_on_devices(
        sleep_and_get_pid, range(n_items), use_worker_processes=use_worker_processes
    )
    assert list(results) == [(index, os.getpid()) for index in range(n_items)]


def test_read_ahead_is_bounded():
    items = iter(range(9999))
    results = map_on_devices(sleep_and_get_pid, items)
    next(results)
    time.sleep(0.2)
    assert next(items) <= 13  # three for each of four devices, and the one that was returned
    results.close()


@pytest.mark.parametrize(
    ("stage", "signal_number"),
    [
        ("responded", None),
        ("started", signal.SIGINT),
        ("responded", signal.SIGINT),
        ("started", signal.SIGTERM),
        ("responded", getattr(signal, "SIGKILL", None)),
    ],
)
def test_workers_exit_silently_with_the_parent_and_do_not_rerun_its_script(
    tmp_path, stage, signal_number
):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/random.py").write_text("raise SystemExit('imported from the data directory')")
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])},
        cwd=tmp_path / "data",
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        text=True,
        process_group=0,
    ) as parent:
        lines = list(itertools.takewhile(lambda line: line != f"{stage}\n", parent.stdout))
        if signal_number == signal.SIGINT:
            os.killpg(parent.pid, signal_number)  # as a terminal does
        elif signal_number:
            parent.send_signal(signal_number)
        # Every descendant inherits stderr, so an orphan would cause a timeout.
        stdout, stderr = parent.communicate(timeout=60)
    assert lines.count("script\n") == 1
    assert (stdout, stderr) == ("", "")


def test_a_worker_makes_the_same_predictions_as_its_parent():
    texts = ["Not a bad film, but the ending drags.", "", "Das ist wirklich ein schlechter Film."]
    predict_texts = rntn_jax.load().predict
    expected = predict_texts(texts)
    process = WorkerProcess(pickle.dumps(predict_texts), texts, {})
    actual = process.apply(texts)
    process.close()
    for predictions in (actual, expected):
        assert [prediction.is_foreign for prediction in predictions] == [False, False, True]
    (actual_sentence,), (expected_sentence,) = actual[0].sentences, expected[0].sentences
    np.testing.assert_allclose(
        actual_sentence.node_probabilities, expected_sentence.node_probabilities, atol=1e-5
    )
