"""The text of labels, and whether a column of them is nominal."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from sklearn_boaw.openxbow.cells import NUMBER, is_number
from sklearn_boaw.openxbow.reals import LARGEST, format_real

# The labels of each bag, or None where a label file leaves it out.
Labels = Sequence[tuple[str, ...] | None]


def tidied(labels: Sequence[str]) -> list[str]:
    """Turn decimal commas into points, if all are numbers, and drop a number's final ``.0``."""
    distinct = set(labels)
    numeric = all(is_number(label) or label == "?" for label in distinct)
    tidy = {label: label.replace(",", ".") if numeric else label for label in distinct}
    for label, text in tidy.items():
        tidy[label] = text.removesuffix(".0") if NUMBER.fullmatch(text) else text
    return [tidy[label] or "0" for label in labels]


def reprinted(cell: str) -> str:
    """Print a label from the input as a float32, if it is a number that loses nothing by that."""
    text = cell.strip().replace(",", ".")
    if not NUMBER.fullmatch(text) or re.match(r"[+-]?0[0-9]", text) or abs(float(text)) > LARGEST:
        return cell
    value = float(text)
    lost = value.is_integer() and float(np.float32(value)) != value
    return cell if lost or (value and not np.float32(value)) else format_real(value)


def is_nominal(labels: Iterable[str]) -> bool:
    """Tell whether all the numbers among some labels are 32-bit integers."""
    numbers = np.array([float(label) for label in set(labels) if NUMBER.fullmatch(label)])
    return bool((abs(numbers - numbers.round().clip(-(2**31), 2**31 - 1)) < 1e-4).all())
