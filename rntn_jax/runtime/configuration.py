"""The process-wide JAX settings that the library's entry points apply."""

from rntn_jax.runtime.compilation_cache import enable_compilation_cache
from rntn_jax.runtime.devices import use_all_cores


def configure_jax() -> None:
    """Apply the library's defaults to each JAX setting that the user has left unset."""
    use_all_cores()
    enable_compilation_cache()
