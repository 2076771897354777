"""A colour and a short symbol for each class, so that colour is never the only cue."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import cycle
from typing import NamedTuple

import numpy as np

from rntn_jax.labels.label_set import LabelSet
from rntn_jax.views.display_text import truncate_text

# Both palettes are distinguishable under the common types of colour blindness.
_RED_TO_BLUE = "#b5341f", "#f6b093", "#e9ebef", "#9ccbe8", "#1f62ab"
_OKABE_ITO = "#56b4e9", "#e69f00", "#009e73", "#f0e442", "#cc79a7", "#0072b2", "#d55e00", "#999999"
_DARK_TEXT_COLOUR, _LIGHT_TEXT_COLOUR = "#14181f", "#ffffff"
_SYMBOL_BY_GRADE = {-2: "−−", -1: "−", 0: "○", 1: "+", 2: "++"}


class ClassStyle(NamedTuple):
    """How a class is displayed.

    Attributes:
        name: The class name, sanitised and truncated.
        symbol: An abbreviation of `name`, of a few characters.
        fill: The background colour, as "#rrggbb".
        polarity_group: On an ordinal scale, the polarity: -1, 0 or 1. Each unordered class is a
            separate group, numbered from 1.
        class_index: The index of the class in the model's probabilities.
    """

    name: str
    symbol: str
    fill: str
    polarity_group: int
    class_index: int


@lru_cache(maxsize=16)
def build_class_styles(label_set: LabelSet) -> tuple[ClassStyle, ...]:
    """Return the styles of `label_set` in display order: ascending, on an ordinal scale."""
    names = [truncate_text(name, 32) for name in label_set.names]
    if label_set.positions is None or label_set.polarities is None:
        rows = zip(names, _abbreviate_names(names), cycle(_OKABE_ITO))
        return tuple(ClassStyle(*row, index + 1, index) for index, row in enumerate(rows))
    symbols = [_SYMBOL_BY_GRADE[grade] for grade in label_set.grades or ()]
    symbols = symbols or [f"{rating:g}" for rating in label_set.ratings or ()]
    symbols = symbols or _abbreviate_names(names)
    fills = [compute_score_colour(position) for position in label_set.positions]
    groups = list(map(int, label_set.polarities))
    return tuple(ClassStyle(names[i], symbols[i], fills[i], groups[i], i) for i in label_set.order)


def compute_score_colour(score: float) -> str:
    """Return the colour of `score`, from red at -1 to blue at 1."""
    return _interpolate_colour(_RED_TO_BLUE, score)


@cache
def fade_colour(fill: str) -> str:
    """Blend `fill` with the neutral grey, for a low-confidence prediction."""
    return _interpolate_colour([_RED_TO_BLUE[2], fill], -0.3)


@cache
def select_text_colour(fill: str) -> str:
    """Return the text colour, dark or light, that contrasts with the background `fill`."""
    luminance = (np.array(_parse_rgb(fill)) / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    return _DARK_TEXT_COLOUR if luminance > 0.2 else _LIGHT_TEXT_COLOUR


def _abbreviate_names(names: Sequence[str]) -> list[str]:
    """Return the first one or two letters of each name, or numbers if those are not unique."""
    for length in (1, 2):
        if len(set(prefixes := [name[:length].title() for name in names])) == len(names):
            return prefixes
    return [name if name.isdecimal() else f"#{i}" for i, name in enumerate(names, start=1)]


def _interpolate_colour(colours: Sequence[str], position: float) -> str:
    """Return the colour at `position` on a gradient with `colours` evenly spaced from -1 to 1."""
    stops, channels = np.linspace(-1, 1, len(colours)), np.transpose([*map(_parse_rgb, colours)])
    return "#" + bytes(round(np.interp(position, stops, channel)) for channel in channels).hex()


def _parse_rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))
