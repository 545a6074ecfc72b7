"""The text of the bag files: CSV, ARFF and LibSVM."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from sklearn_boaw.openxbow import arff
from sklearn_boaw.openxbow.cells import NUMBER
from sklearn_boaw.openxbow.flags import Options
from sklearn_boaw.openxbow.labels import is_nominal
from sklearn_boaw.openxbow.messages import Refusal, advise, shown
from sklearn_boaw.openxbow.reals import format_rows, to_bytes

_IN_QUOTES = re.compile(r"'[^'\\]*'")
_FORMULA = re.compile(r"[=@]|[+-].*[(|!]")  # what a spreadsheet would run


@dataclass
class Sheet:
    """The `rows` of `bags` that are to be written, and the columns that stand beside them."""

    source: str
    bags: np.ndarray
    rows: np.ndarray
    names: list[str] | None
    stamps: list[str] | None
    labels: list[list[str]]


def file_format(path: str) -> str:
    """Tell the format of an output from its ending."""
    ending = Path(path).name.rpartition(".")[2].lower()
    if ending not in ("csv", "arff", "libsvm"):
        raise Refusal(f"The output {path} must end in .csv, .arff or .libsvm.")
    return ending


def time_stamps(centres: np.ndarray) -> list[str]:
    """Round half up to two decimals, or to more if different windows would look the same."""
    times, inverse = np.unique(centres.astype(np.float64), return_inverse=True)
    decimals = 2
    while not np.diff(ticks := np.floor(times * 10.0**decimals + 0.5)).all():
        decimals += 1
    stamps = [f"{tick / 10**decimals:.{decimals}f}" for tick in ticks.tolist()]
    return [stamps[i] for i in inverse.tolist()]


def bag_text(sheet: Sheet, options: Options, position: int, *, header: bool) -> Iterator[bytes]:
    """Yield the contents of the output in one `position` of ``-o``."""
    path, labels = options.outputs[position], sheet.labels
    if file_format(path) == "arff":
        return _arff(sheet, options.arff_labels, header)
    if len(options.outputs) > 1 and len(labels) > 1:
        if position >= len(labels):
            raise Refusal(f"{path} is output {position + 1}, but there are {len(labels)} labels.")
        labels = [labels[position]]
    if file_format(path) == "csv":
        return _csv(sheet, labels, options.csv_separator, header and options.csv_header)
    return _libsvm(sheet, labels[0] if labels else ["0"] * len(sheet.rows))


def _csv(sheet: Sheet, labels: list[list[str]], separator: str, header: bool) -> Iterator[bytes]:
    def quote_name(name: str) -> str:
        risky = separator in name or name.endswith("'")
        return "'{}'".format(name.replace("'", "''") if risky else name)

    def quote_label(label: str) -> str:
        risky = separator in label or label.startswith(("'", '"')) or _FORMULA.match(label)
        return "'{}'".format(label.replace("'", "''")) if risky else label

    if header:
        endings = ["label"] if len(labels) == 1 else [f"label_{i}" for i in range(len(labels))]
        yield to_bytes([separator.join([*_attributes(sheet), *endings])])
    yield from _dense(
        sheet, separator, quote_name, [_quoted(column, quote_label) for column in labels]
    )


def _arff(sheet: Sheet, classes: str | None, header: bool) -> Iterator[bytes]:
    labels = [_quoted(column, _arff_label) for column in sheet.labels]
    types = [
        "{" + ",".join(sorted(set(quoted))) + "}" if is_nominal(column) else "numeric"
        for column, quoted in zip(sheet.labels, labels, strict=True)
    ]
    if classes is not None:
        labels = labels or [["?"] * len(sheet.rows)]
        types[:1] = ["{" + classes + "}"]
    if header:
        source = " ".join(sheet.source.replace("'", "").splitlines())
        columns = [*_attributes(sheet).items()]
        columns += [(f"class{i or ''}", kind) for i, kind in enumerate(types)]
        yield to_bytes(
            [f"@relation {arff.quoted(f'bag-of-features representation of {source}')}", ""]
        )
        yield to_bytes([*(f"@attribute {name} {kind}" for name, kind in columns), "", "@data"])
    yield from _dense(sheet, ",", arff.quoted, labels)


def _arff_label(label: str) -> str:
    return arff.quoted(label) if re.search(r"""^$|[\s,'"%{}]""", label) else label


def _libsvm(sheet: Sheet, labels: list[str]) -> Iterator[bytes]:
    words = sorted(label for label in set(labels) if not NUMBER.fullmatch(label))
    if broken := [label for label in words if re.search(r"^$|[\s:#]", label)]:
        raise Refusal(f"A LibSVM file cannot hold the label {shown(broken[0])}.")
    if words:
        advise(f"LibSVM's own programs need labels that are numbers, unlike {shown(words[0])}.")

    def margins(block: slice) -> tuple[list[str], list[str]]:
        return [f"{label} " for label in labels[block]], [""] * len(labels[block])

    return format_rows(sheet.bags, " ", rows=sheet.rows, margins=margins, sparse=True)


def _quoted(labels: list[str], quote: Callable[[str], str]) -> list[str]:
    texts = {label: label if _IN_QUOTES.fullmatch(label) else quote(label) for label in set(labels)}
    return [texts[label] for label in labels]


def _attributes(sheet: Sheet) -> dict[str, str]:
    """Name the columns before the labels, with their ARFF types."""
    columns = {"name": "string"} if sheet.names else {}
    columns |= {"time": "numeric"} if sheet.stamps else {}
    return columns | {f"W({word})": "numeric" for word in range(sheet.bags.shape[1])}


def _dense(
    sheet: Sheet, separator: str, quote_name: Callable[[str], str], labels: list[list[str]]
) -> Iterator[bytes]:
    leading = [list(map(cache(quote_name), sheet.names))] if sheet.names else []
    leading += [sheet.stamps] if sheet.stamps else []

    def margins(block: slice) -> tuple[list[str], list[str]]:
        rows = range(len(sheet.rows))[block]
        return (
            ["".join([column[row] + separator for column in leading]) for row in rows],
            ["".join([separator + column[row] for column in labels]) for row in rows],
        )

    return format_rows(sheet.bags, separator, rows=sheet.rows, margins=margins)
