"""Sentiment analysis with recursive neural tensor networks.

The public names are listed in __init__.pyi. Each is imported when it is first used, so that a
program loads only the libraries that it needs.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
