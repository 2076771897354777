"""The numerical core: pure functions over pytrees, with no file access, flags or output."""
