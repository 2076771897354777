"""Import of code that the user names on a command line. Never call it with a name from a file."""

import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from rntn_jax.errors import InputError


def import_object(name: str) -> Any:
    """Import an attribute of a module or a Python file.

    Args:
        name: `package.module:attribute` or `directory/file.py:attribute`. The working directory,
            or the file's, is appended to `sys.path`, so that sibling modules can be imported.

    Returns:
        The attribute's value.

    Raises:
        InputError: If `name` is malformed, the import fails or the attribute does not exist.
    """
    module_name, _, attribute = name.rpartition(":")
    if not module_name or not attribute:
        raise InputError(f"Specify custom code as MODULE:FUNCTION or FILE.py:FUNCTION, not {name}.")
    is_file, path = module_name.endswith(".py"), Path(module_name).expanduser()
    sys.path.append(str(path.resolve().parent if is_file else Path.cwd()))
    try:
        module = _import_file(path) if is_file else importlib.import_module(module_name)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_user_code = not frame.filename.startswith("<") and "importlib" not in frame.filename
        location = f" ({frame.filename}, line {frame.lineno})" if is_user_code else ""
        raise InputError(f"Cannot import {module_name}: {error!r}{location}") from None
    if attribute not in vars(module):
        raise InputError(f"{module_name} has no attribute {attribute}.")
    return vars(module)[attribute]


def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"custom_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
