"""Which frames make up each bag: all those of a name, or those in a time window."""

from dataclasses import dataclass

import numpy as np

from sklearn_boaw.core.spans import span_rows
from sklearn_boaw.openxbow.frames import Frames
from sklearn_boaw.openxbow.messages import Refusal

MAX_WINDOWS = 1 << 24  # float32 cannot count further
TIME_TOLERANCE = 1e-4


@dataclass
class Bags:
    """Bag i holds the frames ``rows[starts[i]:stops[i]]``, and belongs to name ``owners[i]``."""

    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    owners: np.ndarray
    centres: np.ndarray | None = None  # of windows

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def lengths(self) -> np.ndarray:
        """The number of active frames in each bag."""
        return self.stops - self.starts


def form_bags(frames: Frames, window: tuple[float, float] | None) -> Bags:
    """Group the active frames, whatever their order in the file."""
    if window and frames.times is not None:
        return _windows(frames, frames.times, *np.array(window, np.float32))
    rows = np.flatnonzero(frames.active)
    lengths = np.bincount(frames.owners[rows], minlength=len(frames.names))
    stops = lengths.cumsum()
    rows = rows[frames.owners[rows].argsort(kind="stable")]
    return Bags(rows, stops - lengths, stops, np.arange(len(lengths)))


def _windows(frames: Frames, times: np.ndarray, width: np.float32, hop: np.float32) -> Bags:
    """Centres and borders are float32, as their rounding decides who gets a frame on a border."""
    last_times = np.zeros(len(frames.names), np.float32)
    np.maximum.at(last_times, frames.owners, times)
    ends = last_times.astype(np.float64) + TIME_TOLERANCE
    if not (ends / hop).sum() <= MAX_WINDOWS:
        raise Refusal(
            f"A hop of {hop:g} s over times up to {last_times.max():g} s gives more than "
            f"{MAX_WINDOWS:,} windows, which is the limit."
        )
    grid = hop * np.arange(int(ends.max() / hop) + 3, dtype=np.float32)
    counts = grid.astype(np.float64).searchsorted(ends)
    owners = np.repeat(np.arange(len(counts)), counts)
    centres = grid[span_rows(np.zeros_like(counts), counts)]

    rows = np.flatnonzero(frames.active & (times >= 0))
    keys = _sort_keys(frames.owners[rows], times[rows])
    order = keys.argsort(kind="stable")
    starts = keys[order].searchsorted(_sort_keys(owners, (centres - width / 2).clip(0)))
    stops = keys[order].searchsorted(_sort_keys(owners, centres + width / 2), "right")
    return Bags(rows[order], starts, stops, owners, centres)


def _sort_keys(owners: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Order by name and then by time. The bits of a positive float sort as its value does."""
    return owners.astype(np.int64) << 32 | abs(times).view(np.int32)


def find_windows(bags: Bags, hop: float, owners: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Find the first window of each of `owners` that is centred at each of `times`, or else -1."""
    assert bags.centres is not None
    first, stop = bags.owners.searchsorted(owners), bags.owners.searchsorted(owners, "right")
    found = np.full(len(times), -1)
    earliest = np.floor((times - TIME_TOLERANCE) / hop).clip(0, MAX_WINDOWS).astype(np.int64)
    for steps in (earliest + 2, earliest + 1, earliest):
        bag = (first + steps).clip(max=len(bags) - 1)
        # After half an hour, a float32 centre can be further than the tolerance from its time.
        gaps = np.minimum(abs(times - bags.centres[bag]), abs(times - steps * hop))
        found = np.where((first + steps < stop) & (gaps < TIME_TOLERANCE), bag, found)
    return found
