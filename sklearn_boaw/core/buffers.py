"""The storage behind Segments: one array, or something that is read as if it were one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from sklearn_boaw.core.spans import merge_touching, span_rows


class LazyFrames(ABC):
    """A buffer that makes its float32 rows only when a slice of them is read."""

    shape: tuple[int, int]

    @abstractmethod
    def __getitem__(self, rows: slice) -> np.ndarray: ...

    def __len__(self) -> int:
        return self.shape[0]


class Chain(LazyFrames):
    """One array a sample, sliced as if they were stacked, so that a list is never copied whole."""

    def __init__(self, samples: Sequence[Any]) -> None:
        if len(samples) == 0:
            raise ValueError("Found 0 samples, but at least 1 is required.")
        self.arrays = [_as_frames(sample, f"sample {i}") for i, sample in enumerate(samples)]
        self.lengths = np.array([len(array) for array in self.arrays])
        self.stops = self.lengths.cumsum()
        self.shape = (int(self.stops[-1]), self._common_width())

    def _common_width(self) -> int:
        widths = np.array([array.shape[1] for array in self.arrays])
        filled = self.lengths > 0
        first = filled.argmax()
        odd = filled & (widths != widths[first])
        if odd.any():
            transposed = (self.lengths[filled] == self.lengths[first]).all()
            raise ValueError(
                f"The input's sample {odd.argmax()} has {widths[odd.argmax()]} features, but "
                f"sample {first} has {widths[first]}. Each must be (n_frames, n_features)"
                + (": these look transposed, so try x.T for each." if transposed else ".")
            )
        return int(widths[first])

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        if start >= stop:
            return np.empty((0, self.shape[1]), np.float32)
        first, last = self.stops.searchsorted([start, stop - 1], side="right")
        parts = self.arrays[first : last + 1]
        parts[-1] = parts[-1][: stop - self.stops[last] + self.lengths[last]]
        parts[0] = parts[0][start - self.stops[first] + self.lengths[first] :]
        return _stack([part for part in parts if len(part)])


def as_buffer(frames: Any) -> np.ndarray | LazyFrames:
    """Check `frames`, and convert it to a float32 matrix unless it is an array already."""
    if isinstance(frames, LazyFrames):
        return frames
    array = _as_frames(frames, "frames")
    if isinstance(frames, np.memmap):
        return frames
    return array if isinstance(frames, np.ndarray) else _stack([array])


def common_columns(samples: Sequence[Any]) -> list[str] | None:
    """Return the column names of DataFrame samples, which must agree, or None if they have none."""
    tables = {i: list(x.columns) for i, x in enumerate(samples) if hasattr(x, "columns") and len(x)}
    first, names = next(iter(tables.items()), (0, []))
    if not names or not all(isinstance(name, str) for name in names):
        return None
    for i, others in tables.items():
        if others != names:
            raise ValueError(f"The columns of sample {i} differ from those of sample {first}.")
    return names


def read_spans(
    buffer: np.ndarray | LazyFrames, starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """Stack spans of `buffer` as contiguous float32; consecutive spans of such give a view."""
    starts, stops = merge_touching(starts, stops)
    if len(starts) == 1:
        return _stack([buffer[starts[0] : stops[0]]])
    if isinstance(buffer, LazyFrames):
        return _stack([buffer[start:stop] for start, stop in zip(starts, stops, strict=True)])
    return _stack([buffer[span_rows(starts, stops)]])


def _stack(parts: list[np.ndarray]) -> np.ndarray:
    with np.errstate(over="ignore"):  # Segments.read reports the infinity, naming its sample
        if len(parts) == 1:
            return np.ascontiguousarray(parts[0], dtype=np.float32)
        if all(part.dtype == np.float32 and part.flags.c_contiguous for part in parts):
            # np.concatenate hands the GIL to other threads at each part, which outlasts the copy.
            values = np.frombuffer(bytearray().join(cast(Any, parts)), np.float32)
            return values.reshape(sum(map(len, parts)), parts[0].shape[1])
        return np.ascontiguousarray(np.concatenate(parts, dtype=np.float32))


def _as_frames(frames: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(frames)
        if array.dtype == object:  # mixed DataFrames, and nested lists as Parquet gives them
            array = np.array(array.tolist(), dtype=np.float32)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"found {array.dtype}")
    except (TypeError, ValueError) as error:
        raise ValueError(f"The input's {name} must hold real numbers: {error}") from error
    if array.shape == (0,):
        return array.reshape(0, 0)
    if array.ndim != 2:
        raise ValueError(
            f"The input's {name} has shape {array.shape}, but (n_frames, n_features) is needed."
        )
    return array
