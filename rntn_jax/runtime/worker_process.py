"""A loky worker process that applies one function on one core.

The pools of `multiprocessing` either fork, which deadlocks JAX, or rerun the user's script. Loky
does neither. A worker imports this module, which therefore must not import JAX.
"""

import contextlib
import math
import multiprocessing.resource_tracker
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection
from typing import Any

from joblib.externals import loky

from rntn_jax.runtime.memory import freeze_gc_after_imports

_SINGLE_CORE_ENVIRONMENT = {
    "JAX_PLATFORMS": "cpu",
    "JAX_NUM_CPU_DEVICES": "1",
    "PJRT_NPROC": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
_environment_lock = threading.Lock()
_worker_fn: Callable[[Any], Any]  # set in the worker process only


class WorkerProcess:
    """One process with an executor to itself, so that its death affects no other worker.

    Attributes:
        startup: A future that completes when the worker has processed its warm-up item.
    """

    def __init__(
        self, pickled_fn: bytes, warmup_item: object, environment: Mapping[str, str]
    ) -> None:
        """Start the process, without waiting for it.

        Args:
            pickled_fn: The pickled function, which is sent once.
            warmup_item: An argument on which the function compiles. The result is discarded.
            environment: Additional environment variables.
        """
        # Modules are found where this process finds them, and not in the working directory.
        paths = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "PYTHONSAFEPATH": "1"}
        environment = {**environment, **paths, **_SINGLE_CORE_ENVIRONMENT}
        # Without pgrep or psutil, loky warns that it cannot kill descendants. There are none.
        warnings.filterwarnings("ignore", "Failed to kill subprocesses")
        _start_resource_trackers(paths)
        reader, self._liveness_pipe = multiprocessing.Pipe(duplex=False)
        self._executor = loky.ProcessPoolExecutor(
            1, initializer=_initialise_worker, initargs=(reader,), env=environment
        )
        with reader, _block_sigint():
            self.startup = self._executor.submit(_load_function, pickled_fn, warmup_item)
        # Loky keeps the worker's ends of its pipes open here, so its threads would block forever
        # if the worker died partway through a message.
        self._executor._call_queue._reader.close()
        self._executor._result_queue._writer.close()

    def apply(self, item: object) -> Any:
        """Return the function's result for `item`, or raise its exception.

        Raises:
            concurrent.futures.BrokenExecutor: If the process has died.
        """
        return self._executor.submit(_call_function, item).result()

    def close(self) -> None:
        """Kill the process, and release its resources."""
        self._executor.shutdown(kill_workers=True)
        self._liveness_pipe.close()


def _start_resource_trackers(environment: Mapping[str, str]) -> None:
    """Start the resource trackers with `environment`, and with warnings disabled.

    If this process is killed, they delete its semaphores, and would report them as leaked on
    stderr. They accept no options, so `os.environ` is modified while they start.
    """
    if os.name != "posix":
        return
    overrides = {**environment, "PYTHONWARNINGS": "ignore", "OPENBLAS_NUM_THREADS": "1"}
    with _environment_lock:
        original_values = {name: os.environ[name] for name in overrides if name in os.environ}
        os.environ.update(overrides)
        try:
            loky.backend.resource_tracker.ensure_running()
            multiprocessing.resource_tracker.ensure_running()
        finally:
            for name in overrides.keys() - original_values.keys():
                del os.environ[name]
            os.environ.update(original_values)


@contextlib.contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT in this thread. A child inherits the mask, so Ctrl-C cannot hit its imports."""
    with contextlib.ExitStack() as stack:
        if os.name == "posix":
            original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, original_mask)
        yield


def _initialise_worker(liveness_pipe: Connection) -> None:
    """Make this worker exit when `liveness_pipe` closes, as it does however the parent ends."""

    def exit_on_eof() -> None:
        with contextlib.suppress(OSError):  # which is how Windows reports EOF
            liveness_pipe.poll(None)
        os._exit(0)

    threading.Thread(target=exit_on_eof, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows has no signal mask
    # With psutil, loky would restart a worker whose memory grows, and so lose `_worker_fn`.
    loky.process_executor._MEMORY_LEAK_CHECK_DELAY = math.inf


def _load_function(pickled_fn: bytes, warmup_item: object) -> None:
    global _worker_fn
    with freeze_gc_after_imports():
        _worker_fn = pickle.loads(pickled_fn)
    _worker_fn(warmup_item)


def _call_function(item: object) -> Any:
    return _worker_fn(item)
