"""Error messages and exit statuses for commands."""

import errno
import io
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rntn_jax.errors import RntnError


@contextmanager
def exit_on_error(flags: Mapping[str, str]) -> Iterator[None]:
    """Wrap a command, so that an expected error exits with one message and no traceback.

    Args:
        flags: The command-line flag for each argument that error messages name in backticks.

    Raises:
        SystemExit: With status 1 for an `RntnError` or `OSError`, 130 for Ctrl-C, or 141 for a
            broken pipe.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII locale must not cause an error
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    sys.unraisablehook = _exit_if_interrupted
    try:
        yield
        sys.stdout.flush()
    except (RntnError, OSError) as error:
        if _is_broken_pipe(error):
            # Python flushes standard output again as it exits, which would print a second error.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        message = str(error)
        for argument, flag in flags.items():
            message = message.replace(f"`{argument}`", flag)
        sys.exit(f"Error: {message}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


def _is_broken_pipe(error: Exception) -> bool:
    """Detect a broken pipe. Windows raises EINVAL for one, but unlike a bad path, no filename."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def _exit_if_interrupted(unraisable: "sys.UnraisableHookArgs") -> None:
    """Exit on a KeyboardInterrupt in JAX's garbage-collection callback, which Python ignores."""
    if unraisable.exc_type is KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        os._exit(130)
    sys.__unraisablehook__(unraisable)
