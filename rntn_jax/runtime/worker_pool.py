"""A parallel `map` over the local devices: in threads, and in worker processes for long inputs."""

import contextlib
import functools
import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import TYPE_CHECKING

import jax

from rntn_jax.runtime.devices import get_local_devices

if TYPE_CHECKING:
    from rntn_jax.runtime.worker_process import WorkerProcess

MAX_THREADS = 8  # under the GIL, the host cannot prepare batches for more
_INITIAL_THREADS = 2  # while worker processes may yet start
_MIN_ITEMS_FOR_PROCESSES = 6
_PREFETCH_PER_DEVICE = 3
_GROWTH_FACTOR = 4  # the maximum ratio of started processes to ready ones

_logger = logging.getLogger(__name__)


def map_on_devices[Item, Result](
    fn: Callable[[Item], Result], items: Iterable[Item], *, use_worker_processes: bool = False
) -> Iterator[Result]:
    """Apply a function to items in parallel, one item at a time on each local device.

    Args:
        fn: The function. Its exceptions propagate to the caller, from a worker process too.
        items: The arguments. At most `_PREFETCH_PER_DEVICE` per busy device are read ahead.
        use_worker_processes: Whether a long input on a CPU may start worker processes, which help
            if `fn` mostly holds the GIL. `fn`, the items and the results must then be picklable.
            If a process dies or cannot start, a warning is logged and threads do its work.

    Yields:
        Each item's result, in input order.
    """
    devices = get_local_devices()
    if len(devices) == 1:  # as in a nested call, from one of the pool's threads
        yield from map(fn, items)
        return
    use_worker_processes &= devices[0].platform == "cpu"
    n_threads = _INITIAL_THREADS if use_worker_processes else MAX_THREADS
    pending: deque[Future[Result]] = deque()
    with contextlib.closing(_WorkerPool(fn, devices, n_threads)) as pool:
        for index, item in enumerate(items):
            if index == 0:
                warmup_item = item  # the first chunk is the smallest
            pending.append(pool.submit(item))
            if len(pending) > _PREFETCH_PER_DEVICE * pool.n_active_devices:
                is_saturated = not pending[-pool.n_active_devices].done()
                if use_worker_processes and is_saturated and index >= _MIN_ITEMS_FOR_PROCESSES:
                    pool.add_process(warmup_item)
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


class _WorkerPool[Item, Result]:
    """Runs each item on the device that has been idle longest.

    The first `n_threads` devices are active from the start. A worker process, once it is ready,
    activates a device and does that device's work. Device 0 always runs in this process.
    """

    def __init__(
        self, fn: Callable[[Item], Result], devices: list[jax.Device], n_threads: int
    ) -> None:
        self._fn, self._devices = fn, devices
        self._executor = ThreadPoolExecutor(len(devices))
        self._processes: list[WorkerProcess] = []
        self._can_add_process = True
        self._active_devices: dict[jax.Device, WorkerProcess | None] = {}
        self._idle_devices: SimpleQueue[jax.Device] = SimpleQueue()
        for device in devices[:n_threads]:
            self._activate_device(device, None)

    @property
    def n_active_devices(self) -> int:
        return len(self._active_devices)

    def submit(self, item: Item) -> Future[Result]:
        return self._executor.submit(self._process_item, item)

    def add_process(self, warmup_item: Item) -> None:
        """Start a worker process, unless the CPU quota or `_GROWTH_FACTOR` forbids it."""
        from rntn_jax.runtime.worker_process import WorkerProcess  # which imports joblib

        n_started = 1 + len(self._processes)  # both counts include this process
        n_ready = 1 + sum(process.startup.done() for process in self._processes)
        max_processes = min(len(self._devices), _get_cpu_quota(), _GROWTH_FACTOR * n_ready)
        if not self._can_add_process or n_started >= max_processes:
            return

        def activate_process(startup: Future[None]) -> None:
            if (error := startup.exception()) is None:
                self._activate_device(self._devices[n_started], process)
            else:
                self._stop_adding_processes(error)

        # The user may have configured JAX's cache in Python, which a process does not inherit.
        cache_options = {
            "JAX_ENABLE_COMPILATION_CACHE": str(jax.config.values["jax_enable_compilation_cache"]),
            "JAX_COMPILATION_CACHE_DIR": jax.config.values["jax_compilation_cache_dir"] or "",
        }
        try:
            process = WorkerProcess(self._pickled_fn, warmup_item, cache_options)
        except Exception as error:  # as in a daemonic process, or without POSIX semaphores
            self._stop_adding_processes(error)
        else:
            self._processes.append(process)
            process.startup.add_done_callback(activate_process)

    def close(self) -> None:
        self._can_add_process = False
        self._executor.shutdown(cancel_futures=True)
        for process in self._processes:
            process.close()

    @functools.cached_property
    def _pickled_fn(self) -> bytes:
        return pickle.dumps(self._fn)

    def _activate_device(self, device: jax.Device, process: "WorkerProcess | None") -> None:
        is_new = device not in self._active_devices
        self._active_devices[device] = process
        if is_new:
            self._idle_devices.put(device)

    def _stop_adding_processes(self, error: BaseException) -> None:
        if self._can_add_process:
            _logger.warning("A worker process failed, so a thread does its work: %r", error)
        self._can_add_process = False

    def _process_item(self, item: Item) -> Result:
        device = self._idle_devices.get()
        try:
            if process := self._active_devices[device]:
                try:
                    return process.apply(item)
                except BrokenExecutor as error:
                    self._active_devices[device] = None
                    self._stop_adding_processes(error)
            with jax.default_device(device):
                return self._fn(item)
        finally:
            self._idle_devices.put(device)


@functools.cache
def _get_cpu_quota() -> int:
    """Return the number of usable cores, which unlike the device count respects a cgroup quota."""
    import joblib

    return joblib.cpu_count()
