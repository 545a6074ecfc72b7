"""Summing rows in float64."""

import numpy as np

from sklearn_boaw.core.kernels.compiling import kernel, reads, writes


@kernel(writes("float64", 2), reads("int64", 1), reads("float32", 2))
def add_rows(sums: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> None:
    """Do what ``np.add.at(sums, labels, rows)`` does."""
    for row in range(len(labels)):
        label = labels[row]
        if not 0 <= label < len(sums):
            raise IndexError("A label is out of range.")
        for column in range(rows.shape[1]):
            sums[label, column] += rows[row, column]


@kernel(writes("float64", 3), reads("int64", 1), reads("float32", 2), reads("float64", 1))
def add_powers(sums: np.ndarray, lengths: np.ndarray, rows: np.ndarray, origin: np.ndarray) -> None:
    """Add the first few powers of ``rows - origin`` to `sums`, over consecutive pieces."""
    shifted, power, stop = np.empty(len(origin)), np.empty(len(origin)), 0
    for piece in range(len(lengths)):
        start, stop = stop, stop + lengths[piece]
        for row in rows[start:stop]:
            for column in range(len(origin)):
                shifted[column], power[column] = row[column] - origin[column], 1.0
            for order in range(sums.shape[1]):
                for column in range(len(origin)):
                    power[column] *= shifted[column]
                    sums[piece, order, column] += power[column]
