"""Printing float32 numbers as Java does: the fewest digits that read back the same."""

import math

import numpy as np
from numba import types

from sklearn_boaw.core.kernels.compiling import kernel, reads, routine, writes

_TINY = float(np.finfo(np.float32).tiny)
_LONGEST_ENTRY = 32  # an index, a colon and a number
_MEMO_SLOTS = 1024
_POWERS = np.array([float(10**exponent) for exponent in range(60)])
_ZERO, _POINT, _MINUS, _COLON, _EXPONENT = b"0.-:E"


def print_rows(rows: np.ndarray, separator: bytes, sparse: bool) -> tuple[np.ndarray, np.ndarray]:
    """Print finite `rows`, with `separator` after each entry; return the text and each row's end.

    With `sparse`, an entry is ``column:value``, counted from 1, and zeros are left out.
    """
    rows = np.ascontiguousarray(rows, np.float32)
    if not np.isfinite(rows).all():
        raise ValueError("Only finite numbers can be printed.")
    text = np.empty(rows.size * (_LONGEST_ENTRY + len(separator)), np.uint8)
    ends = np.empty(len(rows), np.int64)
    _print_rows(rows, np.frombuffer(separator, np.uint8), sparse, text, ends)
    return text, ends


@routine
def _shift(value: float, places: int) -> float:
    return value * _POWERS[places] if places >= 0 else value / _POWERS[-places]


@routine
def _shortest(value: float) -> tuple[int, int]:
    """Find the shortest digits, and how many of them follow the point, for a positive float32."""
    # Six digits always survive float32, so fewer can only show as trailing zeros.
    places = (5 if value >= _TINY else 0) - math.floor(math.log10(value))
    digits = np.rint(_shift(value, places))
    while np.float32(_shift(digits, -places)) != value:
        places += 1
        digits = np.rint(_shift(value, places))
    whole = int(digits)
    while whole % 10 == 0:
        whole, places = whole // 10, places - 1
    return whole, places


@routine
def _count_digits(whole: int) -> int:
    count = 1
    while whole >= _POWERS[count]:
        count += 1
    return count


@routine
def _put_digits(text: np.ndarray, at: int, whole: int, places: int) -> int:
    """Write `whole` with a point before its last `places` digits, if any; return the end."""
    end = at + max(_count_digits(whole), places + 1) + (places > 0)
    rest = np.uint32(whole)
    for position in range(end - 1, at - 1, -1):
        if places > 0 and position == end - 1 - places:
            text[position] = _POINT
        else:
            text[position] = _ZERO + rest % np.uint32(10)
            rest = np.uint32(rest // np.uint32(10))
    return end


@routine
def _put_real(text: np.ndarray, at: int, value: float) -> int:
    """Write a positive number; return the end."""
    whole, places = _shortest(value)
    exponent = _count_digits(whole) - 1 - places
    plain = -3 <= exponent < 7
    places += 0 if plain else exponent
    while places < 1:
        whole, places = whole * 10, places + 1
    at = _put_digits(text, at, whole, places)
    if plain:
        return at
    text[at], text[at + 1] = _EXPONENT, _MINUS
    return _put_digits(text, at + 1 + (exponent < 0), abs(exponent), 0)


@kernel(
    reads("float32", 2), reads("uint8", 1), types.boolean, writes("uint8", 1), writes("int64", 1)
)
def _print_rows(
    rows: np.ndarray, separator: np.ndarray, sparse: bool, text: np.ndarray, ends: np.ndarray
) -> None:
    # Bags repeat a few values, so remember by its bits where each was last printed.
    at, bits, memo = 0, rows.view(np.int32), np.zeros((_MEMO_SLOTS, 3), np.int64)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value = np.float64(rows[row, column])
            if sparse:
                if abs(value) <= _TINY:
                    continue
                at = _put_digits(text, at, column + 1, 0) + 1
                text[at - 1] = _COLON
            if math.copysign(1, value) < 0:
                text[at], at = _MINUS, at + 1
            if value == 0:
                text[at], text[at + 1], text[at + 2], at = _ZERO, _POINT, _ZERO, at + 3
            else:
                slot = (bits[row, column] * 2654435761 >> 20) % _MEMO_SLOTS
                if memo[slot, 0] == bits[row, column]:
                    for source in range(memo[slot, 1], memo[slot, 2]):
                        text[at], at = text[source], at + 1
                else:
                    start, at = at, _put_real(text, at, abs(value))
                    memo[slot, 0], memo[slot, 1], memo[slot, 2] = bits[row, column], start, at
            for i in range(len(separator)):
                text[at], at = separator[i], at + 1
        ends[row] = at
