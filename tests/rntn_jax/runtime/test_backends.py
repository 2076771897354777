import jax
import jax.numpy as jnp

from rntn_jax.runtime import backends


def test_compile_long_loop_disables_ynnpack_and_tolerates_an_unknown_option(monkeypatch):
    matrix = jnp.ones((256, 256))
    lowered = jax.jit(jnp.matmul).lower(matrix, matrix)
    assert "ynn_fusion" not in backends.compile_long_loop(lowered).as_text()
    monkeypatch.setattr(backends, "_NO_YNNPACK_OPTIONS", {"xla_cpu_no_such_option": ""})
    assert backends.compile_long_loop(lowered)(matrix, matrix)[0, 0] == 256
