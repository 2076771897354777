"""Frozen dataclasses of settings, in which each field has a type, a range and help text."""

import dataclasses
import math
from collections.abc import Mapping
from contextlib import suppress
from types import NoneType
from typing import Any, Literal, Self, get_args, get_origin

import numpy as np

from rntn_jax.errors import InputError

_TYPE_NAMES = {int: "an integer", float: "a number", bool: "True or False", str: "a string"}


def define_setting(
    default: object, help_text: str, minimum: float = 0, exclusive_maximum: float = math.inf
) -> Any:
    """Declare a field of a `Settings` subclass.

    Args:
        default: The default value.
        help_text: The description that commands show for the setting's flag.
        minimum: The inclusive lower bound of a numeric value.
        exclusive_maximum: The exclusive upper bound of a numeric value.

    Returns:
        A dataclass field with the metadata keys "help" and "range".
    """
    metadata = {"help": help_text, "range": (minimum, exclusive_maximum)}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Settings:
    """The base class of validated settings. Subclasses declare fields with `define_setting`.

    Raises:
        InputError: A value has the wrong type, or is out of range.
    """

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            # Grid searches pass NumPy scalars, which are not JSON-serialisable.
            if isinstance(value := getattr(self, field.name), np.generic):
                object.__setattr__(self, field.name, value.item())
            _validate_value(field, getattr(self, field.name))

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Create an instance from `values`, which must have every field and may have other keys."""
        return cls(**{field.name: values[field.name] for field in dataclasses.fields(cls)})

    @classmethod
    def parse_value(cls, name: str, text: str) -> object:
        """Convert a command-line string to the numeric type of a setting.

        Args:
            name: The name of the field.
            text: The string to convert.

        Returns:
            An int or a float, if the field allows one and `text` is one. Otherwise `text`, which
            the constructor validates.
        """
        for option in _expand_annotation(cls.__dataclass_fields__[name].type):
            if option in (int, float):
                with suppress(ValueError):
                    return option(text)
        return text

    def replace(self, **changes: Any) -> Self:
        """Copy these settings, with some values replaced.

        Args:
            **changes: New values, by field name.

        Returns:
            The validated copy.

        Raises:
            InputError: A name is not a field, or a value is invalid.
        """
        if unknown_names := changes.keys() - self.__dataclass_fields__.keys():
            raise InputError(f"There is no setting called {' or '.join(sorted(unknown_names))}.")
        return dataclasses.replace(self, **changes)


def _validate_value(field: dataclasses.Field, value: object) -> None:
    options = _expand_annotation(field.type)
    if not any(_matches_option(value, option) for option in options):
        expected = (_TYPE_NAMES.get(item, repr(item)) for item in options if item is not NoneType)
        raise InputError(f"`{field.name}` must be {' or '.join(expected)}, not {value!r}.")
    minimum, exclusive_maximum = field.metadata["range"]
    if isinstance(value, int | float) and not minimum <= value < exclusive_maximum:
        limit = f"below {exclusive_maximum}" if exclusive_maximum < math.inf else "finite"
        raise InputError(f"`{field.name}` must be at least {minimum} and {limit}, not {value}.")


def _expand_annotation(annotation: Any) -> list[Any]:
    """List the types and literals of a union: `int | Literal["full"]` gives `[int, "full"]`."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    members = get_args(annotation)
    return [option for member in members for option in _expand_annotation(member)] or [annotation]


def _matches_option(value: object, option: Any) -> bool:
    """Return whether `value` equals the string literal `option`, or has the type `option`."""
    if isinstance(option, str):
        return isinstance(value, str) and value == option
    # Unlike `isinstance`, comparing exact types does not accept a bool as an int.
    return type(value) is option or (option is float and type(value) is int)
