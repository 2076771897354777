"""Rendering of results for terminals, browsers and notebooks.

No module here imports JAX. Each renderer and its libraries are imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
