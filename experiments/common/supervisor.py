"""A supervisor process that reports the failure of a remote process in one short message.

JAX's distributed runtime aborts from C++ when it loses a connection, which Python cannot catch.
The command therefore re-executes itself as a worker process, and inspects its exit code and log.
"""

import atexit
import os
import re
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable

from rntn_jax.errors import RntnError

_STDERR_FD_VARIABLE = "RNTN_WORKER_STDERR"
_CONNECTION_ERROR_PATTERN = re.compile(
    r"Gloo|NCCL|JAX distributed service|[Cc]oordination ?[Ss]ervice"
)
_CONNECTION_ERROR_EXIT_CODE = 3


def run_supervised(main_fn: Callable[[], None]) -> None:
    """Call `main_fn` in a worker process. The supervisor exits with the worker's exit code.

    Args:
        main_fn: The function to call. The worker reaches it by rerunning the same command line.

    Raises:
        RntnError: In the supervisor, if the worker lost its connection to another process.
    """
    if _STDERR_FD_VARIABLE in os.environ:
        _run_worker(main_fn)
    else:
        _supervise_worker()


def _supervise_worker() -> None:
    """Start the worker, forwarding its `sys.stderr` and capturing the C++ runtime's output."""
    stderr_fd = os.dup(sys.stderr.fileno())
    command = [sys.executable, *sys.orig_argv[1:]]
    environment = os.environ | {_STDERR_FD_VARIABLE: str(stderr_fd)}
    with tempfile.TemporaryFile("w+", errors="replace") as log_file:
        worker = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stderr=log_file, pass_fds=[stderr_fd]
        )
        exit_code = worker.wait()
        log_file.seek(0)
        log_text = log_file.read()
    was_aborted = exit_code < 0 or exit_code == _CONNECTION_ERROR_EXIT_CODE
    if was_aborted and _CONNECTION_ERROR_PATTERN.search(log_text):
        raise RntnError(
            "Another process of this run has died, or is unreachable. Restart all processes with "
            "the same commands to resume from the last checkpoint."
        )
    sys.stderr.write(log_text)
    sys.exit(exit_code if exit_code >= 0 else 128 - exit_code)


def _run_worker(main_fn: Callable[[], None]) -> None:
    log_file = sys.stderr
    sys.stderr = os.fdopen(int(os.environ[_STDERR_FD_VARIABLE]), "w", buffering=1)
    threading.Thread(target=_exit_when_supervisor_exits, daemon=True).start()
    try:
        main_fn()
    except BaseException as error:
        if _CONNECTION_ERROR_PATTERN.search(str(error)):
            traceback.print_exc(file=log_file)
            log_file.flush()
            os._exit(_CONNECTION_ERROR_EXIT_CODE)
        # Skip JAX's shutdown barrier: it would deadlock with the processes that wait for this one.
        atexit.register(os._exit, 1)
        raise


def _exit_when_supervisor_exits() -> None:
    os.read(sys.stdin.fileno(), 1)  # the supervisor never writes, so this blocks until end of file
    os._exit(1)
