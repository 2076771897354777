"""The default settings for each platform."""

import contextlib
import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import jax
from jaxtyping import PyTree

from rntn_jax.core.fold import FoldOptions
from rntn_jax.errors import InputError
from rntn_jax.runtime.devices import get_local_devices

_MIN_LEVEL_WIDTH = 32
_CPU_FOLD_OPTIONS = FoldOptions(vector_width=16)
_ACCELERATOR_FOLD_OPTIONS = FoldOptions(
    has_static_level_count=True, unrolled_level_count=32, recomputes_products=True
)
# Major versions of CUDA's compute capability: those for which the kernels compile, and those on
# which they have been tested and timed.
_KERNEL_ARCHITECTURES = ("9", "10")
_MEASURED_ARCHITECTURES: tuple[str, ...] = ()
# On a CPU, YNNPACK's kernels use more memory with every loop iteration: gigabytes in an epoch.
_NO_YNNPACK_OPTIONS = {"xla_cpu_experimental_ynn_fusion_type": ""}


class Backend(NamedTuple):
    """Platform settings that affect speed, and affect results only by rounding.

    Attributes:
        level_width: The maximum number of phrases in a level.
        static_loop: Whether the loop over levels has an accelerator's form: a fixed trip count,
            unrolled in training.
        vmap_members: Whether a device runs its members in one `vmap`, or one after another.
        matmul_precision: A value for `jax.default_matmul_precision`.
        prediction_capacity: The number of words in a minibatch during prediction.
        parser_rows: The number of rows of sentences in a batch of the parser.
        fold: "xla" for the generic fold, or "pallas" for the cell's GPU kernels, which a CPU
            interprets. None selects the kernels where they are known to be faster.
    """

    level_width: int
    static_loop: bool
    vmap_members: bool
    matmul_precision: str
    prediction_capacity: int
    parser_rows: int
    fold: Literal["xla", "pallas"] | None = None

    def compute_level_width(self, n_words: float) -> int:
        """Return the level width for minibatches of `n_words` words, at most `level_width`.

        Small minibatches get narrower levels, because wide ones would be mostly padding.
        """
        n_levels = 12 if self.static_loop else 32  # a CPU's time includes every padding row
        width = 2 ** math.ceil(math.log2(max(n_words / n_levels, _MIN_LEVEL_WIDTH)))
        return min(width, self.level_width)


# A CPU is limited by arithmetic and cache misses, and an accelerator by kernel launches.
CPU = Backend(128, False, False, "highest", 2560, 32, "xla")
GPU = Backend(1024, True, True, "highest", 16384, 256)
TPU = GPU._replace(matmul_precision="high", fold="xla")


def get_default_backend() -> Backend:
    """Return the settings for the platform of the first local device."""
    return {"cpu": CPU, "tpu": TPU}.get(get_local_devices()[0].platform, GPU)


def get_level_options(static_loop: bool) -> FoldOptions:
    """Return the accelerator's fold options if `static_loop` is true, or else the CPU's."""
    return _ACCELERATOR_FOLD_OPTIONS if static_loop else _CPU_FOLD_OPTIONS


def select_fold_options(backend: Backend) -> FoldOptions:
    """Return the fold's options for `backend` on the first local device.

    Raises:
        InputError: If `backend.fold` is invalid, or requests kernels that the device cannot run.
    """
    if backend.fold not in (None, "xla", "pallas"):
        raise InputError(f"`fold` must be 'xla' or 'pallas', not {backend.fold!r}.")
    options, device = get_level_options(backend.static_loop), get_local_devices()[0]
    architecture = getattr(device, "compute_capability", "").partition(".")[0]
    is_float32 = not jax.config.values["jax_enable_x64"]
    if backend.fold is None and is_float32 and architecture in _MEASURED_ARCHITECTURES:
        return options._replace(kernel_mode="compiled")
    if backend.fold != "pallas":
        return options
    if not is_float32:
        raise InputError("`fold` is 'pallas', whose kernels are float32. Disable jax_enable_x64.")
    if device.platform == "cpu":
        return options._replace(kernel_mode="interpreted")
    if architecture not in _KERNEL_ARCHITECTURES:
        raise InputError(
            f"`fold` is 'pallas', but the kernels do not compile for {device.device_kind}. "
            "Set it to 'xla'."
        )
    return options._replace(kernel_mode="compiled")


def compile_long_loop(lowered: jax.stages.Lowered) -> jax.stages.Compiled:
    """Compile `lowered` without YNNPACK's kernels.

    Do not use this for prediction: the other kernels round a row differently at each row index.
    """
    with contextlib.suppress(jax.errors.JaxRuntimeError):  # XLA may drop the option
        return lowered.compile(_NO_YNNPACK_OPTIONS)
    return lowered.compile()


def map_members(backend: Backend, fn: Callable[[PyTree], PyTree], members: PyTree) -> PyTree:
    """Map `fn` over the first axis of `members`, with the batching and precision of `backend`."""
    with jax.default_matmul_precision(backend.matmul_precision):
        return jax.vmap(fn)(members) if backend.vmap_members else jax.lax.map(fn, members)
