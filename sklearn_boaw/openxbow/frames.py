"""The input, in memory: one frame for each row of the file."""

from dataclasses import dataclass

import numpy as np

from sklearn_boaw.openxbow import arff
from sklearn_boaw.openxbow.cells import is_quoted, unquoted
from sklearn_boaw.openxbow.columns import Strings, encode, read_columns
from sklearn_boaw.openxbow.labels import reprinted, tidied
from sklearn_boaw.openxbow.layouts import Layout
from sklearn_boaw.openxbow.messages import Refusal
from sklearn_boaw.openxbow.roles import Roles
from sklearn_boaw.openxbow.tables import Table


@dataclass
class Frames:
    """The columns of the input, by role. Arrays and `texts` have one entry for each frame."""

    roles: Roles
    names: list[str]  # distinct, in order of first appearance
    owners: np.ndarray  # positions in `names`
    values: np.ndarray  # the columns ``roles.features``
    times: np.ndarray | None
    active: np.ndarray
    texts: list[tuple[str, ...]]
    labels: list[tuple[str, ...]]  # one entry for each name

    def __len__(self) -> int:
        return len(self.owners)


def read_frames(
    table: Table, layout: Layout, *, timed: bool, activity: tuple[int, float] | None = None
) -> Frames:
    """Read a table. `activity` is a column, counted from 1, and the least value that is active."""
    roles = layout.roles
    if activity and activity[0] > len(layout.kept):
        raise Refusal(f"-e uses column {activity[0]}, but {table.path} has {len(layout.kept)}.")
    numeric = [roles.features, roles.columns("t") * timed, [activity[0] - 1] if activity else []]
    required = layout.in_file(roles.columns("n") + roles.columns("c"))
    (values, times, energy), strings = read_columns(
        table,
        [layout.in_file(columns) for columns in numeric],
        required + layout.in_file(roles.columns("0")),
        required,
    )
    codes, names = encode([_name(table, cell) for cell in strings[0].distinct])
    owners = codes[strings[0].codes]
    first_rows = np.maximum.accumulate(owners).searchsorted(np.arange(len(names)))
    labels = [
        tidied([_name(table, reprinted(distinct[code])) for code in codes[first_rows]])
        for codes, distinct in strings[1 : len(required)]
    ]
    return Frames(
        roles,
        names,
        owners,
        values,
        times.ravel() if timed else None,
        energy.ravel() >= np.float32(activity[1]) if activity else np.ones(len(owners), bool),
        texts=list(zip(*(_texts(table, cells) for cells in strings[len(required) :]), strict=True)),
        labels=list(zip(*labels, strict=True)),
    )


def _name(table: Table, cell: str) -> str:
    return arff.unescaped(cell) if table.types else unquoted(cell)


def _texts(table: Table, column: Strings) -> list[str]:
    """Spaces at the start of a text make empty tokens, so only those of the dialect are dropped."""
    texts = [
        unquoted(cell) if is_quoted(cell) else cell.removeprefix(" " * table.spaced)
        for cell in column.distinct
    ]
    try:
        "".join(texts).encode()
    except UnicodeEncodeError:
        raise Refusal(f"The text in {table.path} is not UTF-8. Save it as UTF-8.") from None
    return [texts[code] for code in column.codes.tolist()]
