"""Weighting and normalising rows."""

import numpy as np


def log_weight(counts: np.ndarray) -> np.ndarray:
    """Damp counts to ``log10(1 + count)``."""
    return np.log10(counts + 1)


def signed_power(values: np.ndarray, power: float) -> np.ndarray:
    """Raise magnitudes to `power`, keeping the signs."""
    return np.copysign(np.abs(values) ** power, values)


def inverse_document_frequency(n_holding: np.ndarray, n_bags: int) -> np.ndarray:
    """Weigh each word by ``log10(n_bags / n_holding)``, or by 1 if no bag holds it."""
    return np.where(n_holding > 0, np.log10(n_bags / n_holding.clip(1)), 1).astype(np.float32)


def row_sizes(rows: np.ndarray, norm: str) -> np.ndarray:
    """Measure along the last axis, in float64, by the ``"l1"`` or the ``"l2"`` norm."""
    if norm == "l1":
        return np.abs(rows).sum(axis=-1, dtype=np.float64)
    return np.sqrt(np.square(rows, dtype=np.float64).sum(axis=-1))


def divide_rows(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Divide along the last axis by `sizes`; a row of size zero becomes zeros."""
    sizes = sizes.astype(rows.dtype)
    return rows / np.where(sizes == 0, np.inf, sizes)[..., None]


def normalize_rows(rows: np.ndarray, norm: str | None) -> np.ndarray:
    """Scale along the last axis to a unit ``"l1"`` or ``"l2"`` norm, or not at all."""
    return rows if norm is None else divide_rows(rows, row_sizes(rows, norm))
