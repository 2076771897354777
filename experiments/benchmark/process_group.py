"""New processes, so that no system's libraries are loaded beside another's."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

_instance: Any = None  # set in each process of a ProcessGroup


class ProcessGroup:
    """`size` processes that each call `build_instance` once, and are idle between calls."""

    def __init__(self, build_instance: Callable[[], object], size: int) -> None:
        self._pools = [_create_pool(_initialise_instance, build_instance) for _ in range(size)]

    def __len__(self) -> int:
        return len(self._pools)

    def call_all(self, fn: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
        """Run `fn(instance, *arguments)` in all processes at once, with one argument a column."""
        rows = zip(self._pools, *columns, strict=True)
        futures = [pool.submit(_call_with_instance, fn, *arguments) for pool, *arguments in rows]
        return [future.result() for future in futures]

    def close(self) -> None:
        for pool in self._pools:
            pool.shutdown()


def run_in_new_process[Result](fn: Callable[..., Result], *arguments: Any) -> Result:
    """Return `fn(*arguments)`, computed in a process that then exits."""
    with _create_pool() as pool:
        return pool.submit(fn, *arguments).result()


def _create_pool(
    initializer: Callable[..., None] | None = None, *arguments: Any
) -> ProcessPoolExecutor:
    """A fork server's children do not inherit this process's peak memory."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), initializer, arguments)


def _initialise_instance(build_instance: Callable[[], object]) -> None:
    global _instance
    _instance = build_instance()


def _call_with_instance(fn: Callable[..., Any], *arguments: Any) -> Any:
    return fn(_instance, *arguments)
