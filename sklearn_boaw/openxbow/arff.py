"""The header of an ARFF file, and its quoting."""

import re
from collections.abc import Iterable

from sklearn_boaw.openxbow.cells import is_quoted, unquoted
from sklearn_boaw.openxbow.messages import Refusal, shown

FIRST_LINE = re.compile(r"\s*@(relation|attribute)\b", re.I)
_ATTRIBUTE = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s{]+(?=[\s{]))\s*(\S.*)""")


def is_comment(line: str) -> bool:
    """Tell whether an ARFF line is to be skipped."""
    return line.lstrip().startswith("%")


def read_header(
    path: str, lines: Iterable[tuple[int, str]]
) -> tuple[str | None, list[str], list[str]]:
    """Read numbered lines up to ``@data``; return the relation, the names and their types."""
    relation, names, types = None, [], []
    for number, line in lines:
        keyword = line.split(maxsplit=1)[0].lower()
        rest = line.lstrip()[len(keyword) + 1 :]
        if keyword == "@relation":
            relation = rest
        elif keyword == "@attribute" and (match := _ATTRIBUTE.fullmatch(rest.strip())):
            names.append(unescaped(match[1]))
            types.append(match[2].lower() if match[2][0] == "{" else match[2].split()[0].lower())
        elif keyword == "@data" and names:
            return relation, names, types
        elif not is_comment(line):
            raise Refusal(f"{path}, line {number}: cannot read the ARFF header line {shown(line)}.")
    raise Refusal(f"{path} has an ARFF header, but no @data line.")


def quoted(text: str) -> str:
    """Wrap text in single quotes. Backslashes stay, as in Windows paths, where they do no harm."""
    if "'" in text or text.endswith("\\"):
        text = re.sub(r"['\\]", r"\\\g<0>", text)
    return f"'{text}'"


def unescaped(cell: str) -> str:
    """Undo `quoted`."""
    text = unquoted(cell)
    if is_quoted(cell) and re.search(r"""\\['"]|\\\\$""", text):
        return re.sub(r"""\\(['"\\])""", r"\1", text)
    return text
