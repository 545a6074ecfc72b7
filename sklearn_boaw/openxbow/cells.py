"""Splitting a line into cells, and reading a cell as a number."""

import math
import re

from sklearn_boaw.openxbow.reals import LARGEST

QUOTES = ("'", '"')
NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
DURATION = re.compile(
    r"(?=.)(?:([0-9]{1,9}) days?,? ?)?(?:([0-9]{1,9}):([0-9]{2}):([0-9]{2}(?:[.,][0-9]+)?))?"
)
_MISSING = re.compile(r"[+-]?(nan(\(.*\))?|inf|infinity|1[.,]#.*)|\?|n/?a|#.*[!a]|null|none|", re.I)
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def split_cells(line: str, separator: str, width: int | None = None) -> list[str]:
    """Split at each separator outside quotes. The cells keep their quotes and spaces.

    A quoted cell runs until a piece ends with its quote mark. If that leaves more cells than
    `width`, the mark was part of the text, as in ``'the boys'; yes'``, and the cell runs on.
    """
    pieces = line.split(separator)
    if "'" not in line and '"' not in line:
        return pieces
    cells, start, unclosed = [], 0, set()
    while start < len(pieces):
        last, quote = start, pieces[start].lstrip(" ")[:1]
        if quote in QUOTES and quote not in unclosed and not is_quoted(pieces[start]):
            ends = (i for i in range(start + 1, len(pieces)) if _closes(pieces[i], quote))
            last = next(ends, start)
            if last == start:
                unclosed.add(quote)
        cells.append(separator.join(pieces[start : last + 1]))
        start = last + 1
    surplus = 0 if width is None else len(cells) - width
    for i in range(len(cells) - surplus if surplus > 0 else 0):
        end = cells[i + surplus]
        if is_quoted(cells[i]) and not is_quoted(end) and _closes(end, cells[i].lstrip(" ")[0]):
            cells[i : i + surplus + 1] = [separator.join(cells[i : i + surplus + 1])]
            break
    return cells


def _closes(piece: str, quote: str) -> bool:
    return piece.rstrip(" ").endswith(quote)


def is_quoted(cell: str) -> bool:
    """Tell whether a cell is wrapped in a pair of quote marks."""
    text = cell.strip(" ")
    return len(text) > 1 and text[0] in QUOTES and text[-1] == text[0]


def unquoted(cell: str) -> str:
    """Return what is between a cell's quote marks or, if it has none, between its spaces."""
    return cell.strip(" ")[1:-1] if is_quoted(cell) else cell.strip()


def is_number(cell: str) -> bool:
    """Tell whether a bare cell is a decimal number, with a point or a comma."""
    return NUMBER.fullmatch(cell.strip().replace(",", ".")) is not None


def is_missing(cell: str) -> bool:
    """Tell whether a cell is one of the ways in which programs write that they have no number."""
    return _MISSING.fullmatch(unquoted(cell)) is not None


def to_number(cell: str, decimal_mark: str) -> float:
    """Read a number that fits in float32, or else give NaN.

    The other decimal mark is accepted too, except where it could be grouping thousands.
    """
    text = unquoted(cell).strip()
    if decimal_mark not in text and _THOUSANDS.fullmatch(text):
        return math.nan
    text = text.replace(",", ".")
    value = float(text) if NUMBER.fullmatch(text) else math.nan
    return value if abs(value) <= LARGEST else math.nan


def to_seconds(cell: str, decimal_mark: str) -> float:
    """Read a number, or a time delta such as ``0 days 00:00:00.010000``, or else give NaN."""
    match = DURATION.fullmatch(unquoted(cell))
    if not match:
        return to_number(cell, decimal_mark)
    days, hours, minutes, seconds = (float(part.replace(",", ".")) for part in match.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
