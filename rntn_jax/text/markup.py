"""Removal of markup and invisible characters, with a mapping back to the original offsets."""

import html
import re
from bisect import bisect_left, bisect_right
from typing import NamedTuple

PARAGRAPH_BREAK = "\u2029"

# fmt: off
_BLOCK_TAGS = {
    "article", "blockquote", "body", "br", "center", "dd", "div", "dl", "dt", "footer", "h1", "h2",
    "h3", "h4", "h5", "h6", "head", "header", "hr", "html", "li", "main", "ol", "p", "pre",
    "section", "table", "tbody", "td", "th", "thead", "title", "tr", "ul",
}
_INLINE_TAGS = {
    "a", "b", "big", "cite", "code", "del", "em", "font", "i", "ins", "mark", "q", "s", "small",
    "span", "strike", "strong", "sub", "sup", "u", "wbr",
}
# fmt: on

# No alternative scans past the next opening delimiter of its type, so matching takes linear time
# even if the markup is unclosed.
_MARKUP = re.compile(
    r"""
      <(?P<raw_tag>script|style)\b (?:(?!</?(?P=raw_tag)).)*+ </(?P=raw_tag)>
    | <!-- (?:(?!<!--|-->).)*+ -->
    | \x1b \[ [0-9;]*+ m  # an ANSI colour code
    | <!doctype [^<>]*+ >
    | </?(?P<tag>[a-z][a-z0-9]*+) (?:\s[^<>=]*+=[^<>]*+)? \s*+/?>
    | (?P<entity> &(?:[a-z][a-z0-9]{1,30}|\#\d{1,7}|\#x[0-9a-f]{1,6}); )
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL | re.ASCII,
)
_CONTROL_CODES = [*range(0x09), 0x0B, 0x0C, *range(0x0E, 0x20), *range(0x7F, 0xA0)]
_INVISIBLE_CODES = [0xAD, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2060, 0x206A), 0xFEFF]
_REPLACEMENTS = {
    **dict.fromkeys(map(chr, [*_CONTROL_CODES, 0x200B]), " "),
    **dict.fromkeys(map(chr, _INVISIBLE_CODES), ""),
    **dict.fromkeys("’ʼ´", "'"),
    **dict.fromkeys("‐‑", "-"),
    # Windows-1252 punctuation that was incorrectly decoded as Latin-1, as in many IMDB reviews.
    **dict(zip("\x85\x91\x92\x93\x94\x96\x97", "…‘'“”–—", strict=True)),
}
# Searching for a character class is many times faster than searching with `_MARKUP` directly.
_TRIGGER_CHARACTER = re.compile(f"[<&{''.join(_REPLACEMENTS)}]")


class PlainText(NamedTuple):
    """A text without markup, and the edits that changed its length.

    Attributes:
        text: The plain text.
        edit_starts: The start offset in `text` of each edit's replacement.
        edit_ends: The end offset in `text` of each edit's replacement.
        shifts: The number of characters removed by the first 0, 1, 2, ... edits.
    """

    text: str
    edit_starts: list[int]
    edit_ends: list[int]
    shifts: list[int]

    def to_original_spans(self, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Map `spans` of `text` to spans of the original text, excluding markup at either end."""
        _, starts, ends, shifts = self
        if not starts:
            return spans
        return [
            (start + shifts[bisect_right(ends, start)], end + shifts[bisect_left(starts, end)])
            for start, end in spans
        ]


def strip_markup(text: str) -> PlainText:
    """Remove HTML tags, decode entities, and normalise control, invisible and variant characters.

    Args:
        text: Raw text. Its markup need not be well-formed.

    Returns:
        The plain text and its offset mapping. A block-level tag becomes `PARAGRAPH_BREAK`.
    """
    fragments: list[str] = []
    edit_starts, edit_ends, shifts = [], [], [0]
    cursor = 0
    for trigger in _TRIGGER_CHARACTER.finditer(text):
        start, end = trigger.span()
        if start < cursor:
            continue
        if markup := _MARKUP.match(text, start):
            replacement, end = _replace_markup(markup), markup.end()
        else:
            replacement = _REPLACEMENTS.get(trigger[0], trigger[0])
        fragments += text[cursor:start], replacement
        cursor = end
        if n_removed := end - start - len(replacement):
            edit_starts.append(start - shifts[-1])
            edit_ends.append(edit_starts[-1] + len(replacement))
            shifts.append(shifts[-1] + n_removed)
    return PlainText("".join([*fragments, text[cursor:]]), edit_starts, edit_ends, shifts)


def _replace_markup(markup: re.Match[str]) -> str:
    """Return the replacement text for a match of `_MARKUP`."""
    if entity := markup["entity"]:
        character = html.unescape(entity)
        return _REPLACEMENTS.get(character, character) if len(character) <= 1 else entity
    tag = (markup["tag"] or "").lower()
    if tag in _INLINE_TAGS:
        return ""
    if tag not in _BLOCK_TAGS and markup[0].lower() == f"<{tag}>":
        return markup[0]  # an unknown tag without attributes, such as <yawn>, is probably text
    # Padding to the original length lets most texts skip the offset mapping.
    return (PARAGRAPH_BREAK if tag in _BLOCK_TAGS else " ").ljust(len(markup[0]))
