"""Grouping of texts by a column: by month if its values are dates, otherwise by value."""

import contextlib
import math
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from rntn_jax.errors import InputError

_MAX_GROUPS = 30
_MIN_DATE_FRACTION = 0.9
_BLANK, _OTHER, _NO_DATE = "(blank)", "(other)", "(no date)"
_TIME_ZONE = r"(?: ?[A-Z]{1,4}\b)?(?: ?[-+]\d[\d:]*)?"
_TIME = re.compile(rf"(?<=\d)(?:T|,? +(?:at )?)\d\d?:\d\d[:.\d]*(?: ?[AaPp][Mm])?{_TIME_ZONE}")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]* ")
_SEPARATORS = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b[, ]*|[-/., ]+")
_YEAR_AND_MONTH = re.compile(r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])")
# Matches "1.2.10", but neither "01.02.10" nor "2010.02.01".
_VERSION_NUMBER = re.compile(r"(?!(?:\d\d|\d{4})\.\d\d\.\d\d$)\d+\.\d+\.\d{1,2}")
# A column may mix `strptime` formats, but is either day-first or month-first throughout.
_MONTH_NAME_FORMATS = "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y", "%d %b %y"
_DAY_FIRST_FORMATS = "%Y %m %d", *_MONTH_NAME_FORMATS, "%d %m %Y", "%d %m %y"
_MONTH_FIRST_FORMATS = "%Y %m %d", *_MONTH_NAME_FORMATS, "%m %d %Y", "%m %d %y"
_DATE_CONVENTIONS = _DAY_FIRST_FORMATS, _MONTH_FIRST_FORMATS

type Grouping = dict[str, str]  # the group name of each distinct value of a column


def assign_groups(value_counts: Counter[str]) -> Grouping:
    """Assign each distinct value of a column to a group.

    Args:
        value_counts: The number of texts with each value, after `strip_time`.

    Returns:
        Each value's group name. The names first occur in display order: months in chronological
        order, if at least 90% of the non-empty cells are dates. Otherwise the 30 largest groups
        and "(other)": numbers in ascending order, then other values by descending count.

    Raises:
        InputError: If day-first and month-first parsing fit equally well but disagree.
    """
    if (months := _detect_months(value_counts)) is not None:
        pairs = zip(value_counts, months, strict=True)
        return dict(sorted(pairs, key=lambda pair: (pair[1] == _NO_DATE, pair[1])))
    categories = _assign_categories(value_counts)
    sizes = _count_group_sizes(categories, value_counts)
    keys = {name: (name in (_BLANK, _OTHER), _to_number(name), -sizes[name]) for name in sizes}
    return dict(sorted(zip(value_counts, categories, strict=True), key=lambda pair: keys[pair[1]]))


def strip_time(cell: str) -> str:
    """Strip whitespace and a date's time of day from `cell`, to limit the distinct values."""
    cell = cell.strip()
    return date if ":" in cell and _is_date(date := _TIME.sub("", cell, count=1)) else cell


@lru_cache(maxsize=2**14)
def _is_date(value: str) -> bool:
    return any(_parse_month(value, formats) != _NO_DATE for formats in _DATE_CONVENTIONS)


def _assign_categories(value_counts: Counter[str]) -> list[str]:
    """Return each value's group. Values that differ only in case take the most frequent casing."""
    canonical_names: dict[str, str] = {}
    for value, _ in value_counts.most_common():
        canonical_names.setdefault(value.casefold(), value or _BLANK)
    names = [canonical_names[value.casefold()] for value in value_counts]
    largest_groups = dict(_count_group_sizes(names, value_counts).most_common(_MAX_GROUPS))
    return [name if name in largest_groups else _OTHER for name in names]


def _count_group_sizes(value_groups: Sequence[str], value_counts: Counter[str]) -> Counter[str]:
    sizes = Counter[str]()
    for name, count in zip(value_groups, value_counts.values(), strict=True):
        sizes[name] += count
    return sizes


def _to_number(name: str) -> float:
    return float(name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else math.inf


def _detect_months(value_counts: Counter[str]) -> list[str] | None:
    """Return each value's month under the convention that parses more values, or None."""
    day_first, month_first = (_parse_months(value_counts, f) for f in _DATE_CONVENTIONS)
    if day_first is None or month_first is None:
        return day_first or month_first
    if day_first != month_first and day_first.count(_NO_DATE) == month_first.count(_NO_DATE):
        example = next(v for i, v in enumerate(value_counts) if day_first[i] != month_first[i])
        raise InputError(
            f"The dates in `by` are ambiguous: {example!r} could have the day or the month first. "
            "Write them as 2024-01-31."
        )
    return min(day_first, month_first, key=lambda months: months.count(_NO_DATE))


def _parse_months(value_counts: Counter[str], formats: Sequence[str]) -> list[str] | None:
    """Return each value's month, or None if too few of the non-empty cells match `formats`."""
    max_failures = (1 - _MIN_DATE_FRACTION) * (value_counts.total() - value_counts[""])
    months, n_failures = [], 0
    for value, count in value_counts.items():
        months.append(_parse_month(value, formats))
        n_failures += count * (months[-1] == _NO_DATE and value != "")
        if n_failures > max_failures:
            return None
    return months if set(months) - {_NO_DATE} else None


def _parse_month(value: str, formats: Sequence[str]) -> str:
    """Return "YYYY-MM" by the first of `formats` that matches `value`, or else `_NO_DATE`."""
    if _YEAR_AND_MONTH.fullmatch(value):
        return value
    date = _WEEKDAY.sub("", _SEPARATORS.sub(" ", value).strip().lower()).replace("sept ", "sep ")
    if any(map(str.isdigit, date)) and not _VERSION_NUMBER.fullmatch(value):
        for date_format in formats:
            with contextlib.suppress(ValueError):
                return f"{datetime.strptime(date, date_format):%Y-%m}"
    return _NO_DATE
