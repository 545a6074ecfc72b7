"""Turning every accepted form of input into Segments."""

import os
from typing import Any

import numpy as np
from sklearn.utils import check_array

from sklearn_boaw.core.buffers import Chain, common_columns
from sklearn_boaw.core.segments import Segments


def as_segments(X: Any) -> Segments:
    """View `X` as Segments, without copying a list. A 2-D array has one frame a sample."""
    segments = as_sequences(X)
    if segments is None:
        return single_frames(check_array(X, ensure_all_finite=False))
    return segments


def as_sequences(X: Any) -> Segments | None:
    """View `X` as Segments if its samples are sequences of frames; give None for a plain table."""
    if isinstance(X, Segments):
        return X
    shape = getattr(X, "shape", (len(X),) if isinstance(X, list | tuple) else ())
    if len(shape) == 3:
        frames = np.asanyarray(X).reshape(shape[0] * shape[1], shape[2])
        return Segments.from_lengths(frames, np.full(shape[0], shape[1]))
    if shape[1:] == (1,) and hasattr(X, "columns"):
        X = X[X.columns[0]]
    elif len(shape) != 1:
        return None
    samples = list(X)
    first = next((sample for sample in samples if not _is_empty_list(sample)), None)
    if isinstance(first, str | os.PathLike):
        raise ValueError(
            f"An encoder takes frames, not text such as {first!r}. For audio files, put an "
            "extractor such as OpenSmileExtractor before it."
        )
    if not _holds_rows(first):
        return None
    chain = Chain(samples)
    return Segments.from_lengths(chain, chain.lengths, feature_names=common_columns(samples))


def single_frames(table: np.ndarray) -> Segments:
    """Read each row of a matrix as a sample of one frame."""
    return Segments.from_lengths(table, np.ones(len(table), dtype=int))


def _is_empty_list(sample: Any) -> bool:
    return getattr(sample, "shape", None) == (0,) or (isinstance(sample, list) and not sample)


def _holds_rows(sample: Any) -> bool:
    if len(getattr(sample, "shape", ())) > 1:
        return True
    return np.iterable(sample) and np.ndim(next(iter(sample), 0)) > 0
