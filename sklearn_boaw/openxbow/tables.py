"""Working out, from the first lines of a CSV or ARFF file, how the rest is to be read."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple

from sklearn_boaw.openxbow import arff
from sklearn_boaw.openxbow.cells import is_missing, is_number, is_quoted, split_cells, unquoted
from sklearn_boaw.openxbow.messages import Refusal, advise, shown

NAME_HEADING = re.compile(r"|.*(name|file|path|id)s?|clip|instance|recording|unnamed: 0", re.I)
_SAMPLE_LINES = 30
_QUOTED_CELL = re.compile(r"""(?<![^;,\t ])(['"]).{0,1000}?\1(?= *(?:[;,\t]|$))""")


class Line(NamedTuple):
    """A line that is not empty, with its number from 1 and its offset in bytes."""

    number: int
    offset: int
    text: str


@dataclass
class Table:
    """The dialect and the columns of a file, and a sample of its rows."""

    path: str
    separator: str
    wrapper: str = ""  # the quote mark around every cell, numbers included, if there is one
    spaced: bool = False  # whether a space follows every separator
    decimal_mark: str = "."
    headings: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)  # only ARFF files have them
    relation: str | None = None
    width: int = 0
    offset: int = 0  # of the first row
    sample: list[list[str]] = field(default_factory=list)

    def split(self, line: str) -> list[str]:
        """Split a line into cells, as they would stand in a file with no wrapper."""
        cells = split_cells(line, self.separator, self.width or None)
        if self.wrapper:
            cells = [unquoted(cell) if is_quoted(cell) else cell for cell in cells]
        if self.wrapper == '"':
            cells = [cell.replace('""', '"') for cell in cells]
        return cells

    def column(self, index: int) -> list[str]:
        """Return the sample's cells in one column."""
        return [row[index] for row in self.sample if index < len(row)]

    def is_row(self, line: str) -> bool:
        """Tell a row from an empty line or a comment."""
        return not _is_empty(line) and not (self.types and arff.is_comment(line))

    def lines_from(self, offset: int) -> Iterator[Line]:
        """Yield the rows from an offset on, which takes reading the file from its start."""
        lines = read_lines(self.path)
        return (line for line in lines if line.offset >= offset and self.is_row(line.text))

    def describe(self, index: int) -> str:
        """Name a column for a message."""
        heading = self.headings[index] if self.headings else ""
        return f"column {index + 1}" + (f" ({shown(heading)})" if heading else "")

    def misfit(self, cells: list[str]) -> str | None:
        """Say how a row fails to fill the columns. Empty cells after the last do not count."""
        if len(cells) < self.width:
            detail = f"{self.describe(len(cells))} is missing after {shown(cells[-1])}"
        elif surplus := [cell for cell in cells[self.width :] if cell.strip()]:
            detail = f"{shown(surplus[0])} lies beyond column {self.width}"
        else:
            return None
        return f"expected {self.width} fields, not {len(cells)}: {detail}"


def _is_empty(line: str) -> bool:
    """Tell whether a line is blank, or a spreadsheet's empty row."""
    return not line.strip().strip(';,\t "')


def read_lines(path: str) -> Iterator[Line]:
    """Yield the lines that are not empty. Bytes that are not UTF-8 pass through unchanged."""
    offset = 0
    with Path(path).open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        for number, line in enumerate(file, start=1):
            if "\0" in line:
                raise Refusal(f"{path}, line {number}: found a NUL. Save it as UTF-8 text.")
            text = line.rstrip("\r\n").removeprefix("\ufeff")
            if not _is_empty(text):
                yield Line(number, offset + 3 * line.startswith("\ufeff"), text)
            offset += len(line.encode(errors="surrogateescape"))


def open_table(path: str, n_columns: int | None = None) -> Table:
    """Inspect a file. Empty last columns are not counted, unless `n_columns` needs them."""
    lines = read_lines(path)
    head = list(islice((line for line in lines if not arff.is_comment(line.text)), 1))
    if head and arff.FIRST_LINE.match(head[0].text):
        table, rows = _open_arff(path, chain(head, lines))
    else:
        table, rows = _open_csv(path, list(islice(read_lines(path), _SAMPLE_LINES)), n_columns)
    table.offset = rows[0].offset if rows else 0
    table.sample = [table.split(row.text) for row in rows]
    numbers = "".join(cell for row in table.sample[:5] for cell in row if is_number(unquoted(cell)))
    table.decimal_mark = "," if numbers.count(",") > numbers.count(".") else "."
    return table


def _open_arff(path: str, lines: Iterator[Line]) -> tuple[Table, list[Line]]:
    relation, names, types = arff.read_header(path, ((line.number, line.text) for line in lines))
    rows = list(islice((line for line in lines if not arff.is_comment(line.text)), _SAMPLE_LINES))
    table = Table(path, ",", headings=names, types=types, relation=relation, width=len(names))
    table.spaced = bool(rows) and _is_spaced(rows[0].text, ",")
    return table, rows


def _open_csv(path: str, lines: list[Line], n_columns: int | None) -> tuple[Table, list[Line]]:
    table = _find_dialect(path, lines)
    rows = [table.split(line.text) for line in lines]
    n_titles = _count_titles(rows)
    if n_titles:
        advise(f"{path}: skipping the title above line {lines[n_titles].number}.")
    lines, rows = lines[n_titles:], rows[n_titles:]
    table.spaced = _is_spaced(lines[0].text, table.separator)
    table.width = len(rows[0])
    while table.width > (n_columns or 1) and not any(
        cell.strip() for row in rows for cell in row[table.width - 1 : table.width]
    ):
        table.width -= 1
    if _is_header(rows):
        table.headings = [unquoted(cell) for cell in rows[0][: table.width]]
        return table, lines[1:]
    return table, lines


def _find_dialect(path: str, lines: list[Line]) -> Table:
    """Choose the separator on whose count most lines agree, and see if all cells are quoted."""
    if not lines:
        raise Refusal(f"{path} is empty.")
    bare = [_QUOTED_CELL.sub("x", line.text).replace(",\t", ",") for line in lines]

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in bare if separator in line)
        return max(counts.values(), default=0)

    separator = max(";\t,", key=agreement)
    if not agreement(separator):
        raise Refusal(f"{path} has no semicolons, commas or tabs to separate its columns.")
    cells = [cell.strip() for cell in split_cells(lines[-1].text, separator) if cell.strip()]
    quote = cells[0][0] if cells else ""
    wrapped = len(cells) > 1 and all(is_quoted(cell) and cell[0] == quote for cell in cells)
    return Table(path, separator, wrapper=quote if wrapped else "")


def _is_spaced(line: str, separator: str) -> bool:
    return all(cell.startswith(" ") for cell in split_cells(line, separator)[1:])


def _count_titles(rows: list[list[str]]) -> int:
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for i in range(1, len(rows) - 1):
        if (
            max(filled[:i]) < filled[i]
            and not _holds_numbers(rows[i], rows[i + 1])
            and _holds_numbers(rows[i + 1], rows[i + 1])
            and len(rows[i]) == len(rows[i + 1])
            and rows[0][0] != rows[i][0]
        ):
            return i

    def is_title(i: int) -> bool:
        lone = filled[i] == 1 and bool(rows[i][0].strip()) and rows[i][0] != rows[i + 1][0]
        # In two columns, a lone cell may as well be a name without text.
        doubtful = len(rows[i]) == len(rows[i + 1]) == 2 and rows[i][0] != "sep="
        return lone and (not doubtful or bool(NAME_HEADING.fullmatch(rows[i + 1][0])))

    return len(list(takewhile(is_title, range(len(rows) - 1))))


def _is_header(rows: list[list[str]]) -> bool:
    first, second = rows[0], rows[min(1, len(rows) - 1)]
    if _holds_numbers(first, second):
        return len(rows) > 1 and _is_numbered(first, second)
    lost = [
        is_missing(cell) and is_number(below) for cell, below in zip(first, second, strict=False)
    ]
    return not any(lost[1:])


def _holds_numbers(row: list[str], below: list[str]) -> bool:
    """Look for a number; one in quotes is a heading, unless the cell below is in quotes too."""
    return any(map(is_number, row)) or any(
        is_quoted(under) and is_number(unquoted(cell))
        for cell, under in zip(row[1:], below[1:], strict=False)
    )


def _is_numbered(first: list[str], second: list[str]) -> bool:
    """Tell pandas' header ``name,0,1,2`` from a frame that happens to count up."""
    cells = [unquoted(cell) for cell in first]
    numbers = [cell for cell in cells if is_number(cell)]
    if not any(numbers == [str(start + i) for i in range(len(numbers))] for start in (0, 1)):
        return False
    if not is_number(cells[0]) and first[0] == second[0]:
        return False
    if re.fullmatch(r"|(file_?)?name|file|path|id|unnamed: 0", cells[0], re.I):
        return True
    pairs = zip(cells, second, strict=False)
    return len(numbers) > 2 and any(
        is_number(cell) and not unquoted(below).lstrip("-").isdigit() for cell, below in pairs
    )


def has_row_index(table: Table) -> bool:
    """Tell whether the first column is the index that pandas writes before the real name."""
    if table.width < 3 or not table.headings or table.headings[0].lower() not in ("", "unnamed: 0"):
        return False
    if not table.sample or not all(unquoted(cell).isdigit() for cell in table.column(0)):
        return False
    names = [unquoted(cell) for cell in table.column(1)]
    if all(map(is_number, names)):
        return bool(NAME_HEADING.fullmatch(table.headings[1]))
    return bool(NAME_HEADING.fullmatch(table.headings[1])) or not any(" " in name for name in names)
