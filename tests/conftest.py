import importlib.util
import os
import shutil
import sys

import jax
import pytest
from jaxtyping import install_import_hook

# Calls into these modules are checked against their annotations, including array shapes. The other
# modules validate user input, and must raise InputError rather than a type checker's error.
_CHECKED = [
    "core",
    "labels.metrics",
    "model.batching",
    "model.ensemble",
    "model.prediction",
    "model.word_vectors",
    "parser",
    "training.ensemble_state",
    "training.length_buckets",
    "training.minibatches",
    "training.validation",
    "trees.forest",
    "trees.lane_schedule",
    "trees.schedule",
    "trees.vocabulary",
    "tuning.transfer",
]
if sys.version_info < (3, 15):  # jaxtyping's import hook fails on Python 3.15
    install_import_hook([f"rntn_jax.{name}" for name in _CHECKED], "beartype.beartype")

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # processes share any GPU
jax.config.update("jax_disable_most_optimizations", True)  # compilation dominates test time
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_num_cpu_devices", 4)


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("RNTN_DATA"):
        pytest.skip("RNTN_DATA is not set")
    if item.get_closest_marker("gensim") and not importlib.util.find_spec("gensim"):
        pytest.skip("gensim is not installed")


@pytest.fixture
def cpu_default_device():
    """Run on the CPU, where results are bitwise reproducible."""
    with jax.default_device("cpu"):
        yield


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    if not (executable_path := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=["--disable-quic"])


@pytest.fixture
def open_page(chromium):
    """Yield a function that loads HTML. A script error or a network request fails the test."""
    page, errors = chromium.new_page(offline=True), []
    page.on("pageerror", errors.append)
    page.on("request", lambda request: request.url.startswith("data:") or errors.append(request))

    def load_html(html, width=1200, height=800):
        page.set_viewport_size({"width": width, "height": height})
        page.set_content(html)
        return page

    yield load_html
    page.close()
    assert errors == []


@pytest.fixture(autouse=True, scope="session")
def temporary_cache_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RNTN_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
