"""Device discovery and selection."""

import contextlib
import os
from collections.abc import Callable
from functools import cache

import jax

from rntn_jax.errors import RntnError


def count_usable_cores() -> int:
    """Return the number of CPU cores in this process's affinity mask."""
    return os.process_cpu_count() or 1


def use_all_cores() -> None:
    """Make each CPU core a JAX device, unless JAX is initialised or the user has set a count.

    XLA's intra-op threads gain little on matrices this small; a device per core scales linearly.
    """
    has_xla_flag = "device_count" in os.environ.get("XLA_FLAGS", "")
    if not has_xla_flag and jax.config.values["jax_num_cpu_devices"] < 0:
        with contextlib.suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", count_usable_cores())


def get_all_devices() -> list[jax.Device]:
    """Return the devices of all processes, or the device or platform that `jax.default_device` set.

    Raises:
        RntnError: If this process was forked after its parent initialised JAX.
    """
    if _get_initialising_pid() != os.getpid():
        raise RntnError(
            "This process was forked from one that had already used a model, so JAX would "
            'deadlock. Start workers with multiprocessing.get_context("spawn"), or fork them '
            "before the first prediction. A single process already uses all the cores."
        )
    default_device = jax.config.values["jax_default_device"]
    if isinstance(default_device, jax.Device):
        return [default_device]
    return jax.devices(default_device)


@cache
def _get_initialising_pid() -> int:
    """Return the PID of the first caller, which a forked child inherits."""
    return os.getpid()


def get_local_devices() -> list[jax.Device]:
    """Return the selected devices that belong to this process."""
    return [device for device in get_all_devices() if device.process_index == jax.process_index()]


class PerDeviceCache[Arrays]:
    """A pytree of arrays that is built once for each device that uses it, and never pickled."""

    def __init__(self, build_arrays: Callable[[], Arrays]) -> None:
        self._build_arrays = build_arrays
        self._arrays_by_device: dict[jax.Device, Arrays] = {}

    def get_local(self) -> Arrays:
        """Return the arrays, committed to the first local device."""
        device = get_local_devices()[0]
        if device not in self._arrays_by_device:
            self._arrays_by_device[device] = jax.device_put(self._build_arrays(), device)
        return self._arrays_by_device[device]

    def __reduce__(self) -> tuple:
        return PerDeviceCache, (self._build_arrays,)
