"""Detection of a file's format from its suffix or its first lines."""

import re
from collections.abc import Sequence

from rntn_jax.errors import InputError
from rntn_jax.files import delimited
from rntn_jax.files.header_detection import InputSpec

FORMATS = (
    "csv", "tsv", "unquoted_tsv", "jsonl", "json", "xlsx", "parquet", "lines", "tagged", "document",
)  # fmt: skip
FORMAT_BY_SUFFIX = {
    ".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl",
    ".json": "json", ".xlsx": "xlsx", ".xlsm": "xlsx", ".parquet": "parquet", ".pq": "parquet",
}  # fmt: skip
UNSUPPORTED_SUFFIXES = (
    ".xls", ".xlsb", ".ods", ".numbers", ".feather", ".xml", ".doc", ".docx", ".rtf", ".pdf",
    ".tar", ".tgz", ".7z", ".zst",
)  # fmt: skip
PLAIN_TEXT_HINT = "If it is plain text, with one text per line, set `format` to lines."

_LABEL = r"(?:very[ _])?(?:positive|negative|neutral|pos|neg|neu|[-+]?\d(?:\.0)?)"
# A tag is a label on the same line as its text. These are fastText's and Financial PhraseBank's.
_UNAMBIGUOUS_TAGS = (
    re.compile(r"(?<!\S)__label__([^\s,]+)(?:\s*,)?"),
    re.compile(r"@(positive|negative|neutral)\s*$"),
)
_AMBIGUOUS_TAGS = (
    re.compile(rf"^\s*\[?({_LABEL})[\]\s:,;|]++(?!\d{{3}})", re.IGNORECASE),
    re.compile(rf"(?<![\s@#:,;|])[\s@#:,;|]+({_LABEL})\s*$", re.IGNORECASE),
)
_JSON_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_JSON_PREFIXES = (
    r"""(\[\s*)?\{\s*["'][^"'\n]*["']\s*:""",  # an object, or an array of objects
    r'\[\s*\[\s*["\d]',  # an array of arrays
    rf'\[\s*({_JSON_STRING}\s*)?(,\s*"|\]\s*\Z)',  # an array of strings
)
_TREE_PREFIX = re.compile(r"\s*\(\s*[^\s()]*\s*\(\s*[^\s()]+\s+[^\s]")
_TREE_LEAVES = re.compile(r"(?:\s*\(-?\d+ [^ ()]+\))+\s*")


def detect_format(head: Sequence[str], spec: InputSpec, default_format: str) -> str:
    """Detect a text file's format from its content.

    Args:
        head: The file's first lines.
        spec: The file's name and the columns. Explicit columns or required labels imply a table.
        default_format: The format of unstructured text: "lines" or "document".

    Returns:
        "json", "tagged", `default_format`, or "tsv" for delimited text with any delimiter.

    Raises:
        InputError: If the file contains bracketed trees, or its lines have ambiguous tags.
    """
    text, nonblank_lines = "".join(head), list(filter(str.strip, head))
    if any(re.match(prefix, text.lstrip()) for prefix in _JSON_PREFIXES):
        return "json"
    if _starts_with_tree(text):
        raise InputError(f"{spec.source} contains bracketed trees. Pass `trees`. {PLAIN_TEXT_HINT}")
    if not nonblank_lines:
        return default_format
    has_header = any(_has_header(head, delimiter, spec) for delimiter in delimited.DELIMITERS)
    if has_header or spec.is_explicit or delimited.SEP_LINE.fullmatch(head[0]):
        return "tsv"
    if find_tag_pattern(head, _UNAMBIGUOUS_TAGS):
        return "tagged"
    if default_format == "document":
        return default_format
    if any(delimited.is_table(head, delimiter) for delimiter in delimited.DELIMITERS):
        return "tsv"  # header detection then reports the missing text column
    tag_pattern = find_tag_pattern(head, _AMBIGUOUS_TAGS)
    if tag_pattern and _has_categorical_tags(head, tag_pattern):
        cause = "appears to have a label on each line. If so, set `format` to tagged."
        raise InputError(f"{spec.source} {cause} {PLAIN_TEXT_HINT}")
    first_cell = nonblank_lines[0].strip().strip('"')
    is_single_column = spec.has_text_column([first_cell]) and len(nonblank_lines) > 1
    return "tsv" if is_single_column or spec.requires_label else default_format


def find_tag_pattern(
    lines: Sequence[str], patterns: Sequence[re.Pattern[str]] = _UNAMBIGUOUS_TAGS + _AMBIGUOUS_TAGS
) -> re.Pattern[str] | None:
    """Find the syntax of the labels in a file of the "tagged" format.

    Args:
        lines: The file's first lines.
        patterns: The candidates, by priority. Group 1 of each captures the label.

    Returns:
        The first pattern that matches over 80% of the non-blank lines, or None.
    """
    nonblank_lines = list(filter(str.strip, lines))
    for pattern in patterns:
        if sum(bool(pattern.search(line)) for line in nonblank_lines) > 0.8 * len(nonblank_lines):
            return pattern
    return None


def _has_categorical_tags(lines: Sequence[str], pattern: re.Pattern[str]) -> bool:
    """Return whether the tags both vary and repeat, unlike the item numbers of a list."""
    labels = [match[1] for match in map(pattern.search, set(lines)) if match]
    return 1 < len(set(labels)) < len(labels)


def _starts_with_tree(text: str) -> bool:
    first_block = re.split(r"[\r\n]+(?=\S)", text.strip(), maxsplit=1)[0]
    is_nested_tree = _TREE_PREFIX.match(first_block) and first_block.rstrip().endswith(")")
    return bool(is_nested_tree or _TREE_LEAVES.fullmatch(first_block))


def _has_header(head: Sequence[str], delimiter: str, spec: InputSpec) -> bool:
    """Return whether `head` has a multi-column header, as opposed to prose ("Review, please")."""
    records = delimited.parse_head(head, delimiter, skip_spaces=True)
    line_number, cells = spec.find_header_row(records) or (0, [])
    if len(cells) < 2:
        return False
    has_multiple_roles = spec.count_matched_roles(cells) > 1
    table = [record for record in records if record[0] >= line_number]
    if len(table) == 1:  # a text that is misread as a header would be dropped
        return table == records and has_multiple_roles
    is_prose = not has_multiple_roles and f"{delimiter} " in head[line_number - 1]
    return not is_prose and (table == records or delimited.compute_width_consistency(table) > 0.8)
