"""The location of the user's cache."""

import os
from pathlib import Path


def get_cache_directory() -> Path:
    """Return the directory in `RNTN_CACHE`, or else the platform's per-user cache directory."""
    import platformdirs  # lazily, as training on trees does not require it

    return Path(os.environ.get("RNTN_CACHE") or platformdirs.user_cache_dir("rntn-jax"))
