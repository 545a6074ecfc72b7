"""Summing rows by label."""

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
