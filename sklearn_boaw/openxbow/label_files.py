"""Label files, which give labels to names or to their windows."""

import math

import numpy as np

from sklearn_boaw.openxbow.bags import Bags, find_windows
from sklearn_boaw.openxbow.cells import to_seconds, unquoted
from sklearn_boaw.openxbow.columns import describe_bad_cell
from sklearn_boaw.openxbow.labels import Labels, tidied
from sklearn_boaw.openxbow.messages import Refusal, advise, shown
from sklearn_boaw.openxbow.tables import has_row_index, open_table, read_lines


def read_labels(path: str, names: list[str], bags: Bags, hop: float | None) -> Labels:
    """Find each bag's labels. Lines with unknown names, such as a header, are passed over."""
    table = open_table(path)
    name_column = int(has_row_index(table))
    first_label = name_column + (2 if hop else 1)
    if table.width <= first_label:
        raise Refusal(f"{path} needs lines of the form name;{'time;' if hop else ''}label.")

    known = {name.replace("'", ""): i for i, name in enumerate(names)}
    known |= {name: i for i, name in enumerate(names)}
    owners, times, rows, stranger = [], [], [], None
    for line in read_lines(path):
        place, cells = f"{path}, line {line.number}", table.split(line.text)
        name = unquoted(cells[name_column]) if name_column < len(cells) else ""
        owner = known.get(name, known.get(name.replace("'", "")))
        if owner is None:
            stranger = name
            continue
        if problem := table.misfit(cells):
            raise Refusal(f"{place}: {problem}.")
        if cells[-1].lstrip().startswith('"') and cells[-1].count('"') % 2:
            raise Refusal(f"{place}: {shown(cells[-1])} is not closed. A label cannot span lines.")
        times.append(to_seconds(cells[name_column + 1], table.decimal_mark) if hop else 0.0)
        bad = [name_column + 1] if math.isnan(times[-1]) else []
        bad += [column for column in range(first_label, table.width) if not cells[column].strip()]
        if bad:
            raise Refusal(f"{place}, {table.describe(bad[0])}: {describe_bad_cell(cells[bad[0]])}")
        owners.append(owner)
        rows.append([_as_written(cell) for cell in cells[first_label : table.width]])

    matches = np.array(owners, np.int64)
    if hop:
        matches = find_windows(bags, hop, matches, np.array(times))
    tidy = zip(*(tidied(column) for column in zip(*rows, strict=True)), strict=True)
    by_bag = dict(zip(matches.tolist(), tidy, strict=True))
    labels = [by_bag.get(bag) for bag in range(len(bags))]
    _report(path, labels, names, bags, stranger)
    return labels


def _as_written(cell: str) -> str:
    """Keep a label in single quotes as openXBOW does; double ones are a spreadsheet's."""
    return unquoted(cell) if cell.strip().startswith('"') else cell.strip()


def _report(path: str, labels: Labels, names: list[str], bags: Bags, stranger: str | None) -> None:
    missing = [bag for bag, label in enumerate(labels) if label is None]
    if not missing:
        return
    example = f"such as {shown(names[bags.owners[missing[0]]])}"
    if bags.centres is not None:
        example += f" at {bags.centres[missing[0]]:g} s"
    if stranger is not None:
        example += f"; the file has other names, such as {shown(stranger)}"
    if len(missing) == len(labels):
        raise Refusal(f"{path} labels none of the {len(labels)} bags, {example}.")
    advise(f"{len(missing)} of {len(labels)} bags have no label and are not written, {example}.")
