"""Runs of two or three numeric words. A run is coded as one integer, with words as its digits."""

from collections.abc import Callable

import numpy as np

from sklearn_boaw.core.bags import count_words
from sklearn_boaw.openxbow.messages import Refusal
from sklearn_boaw.openxbow.reals import in_blocks

MAX_RUNS_PER_FRAME = 1_000_000


class Runs:
    """Every way of taking one selected word from each of some consecutive frames of one name."""

    def __init__(self, selections: np.ndarray, owners: np.ndarray, n_words: int) -> None:
        self.selections, self.n_words = selections, n_words
        changes = np.append(np.flatnonzero(np.diff(owners)) + 1, len(owners))
        self.frames_left = np.repeat(changes, np.diff(changes, prepend=0)) - np.arange(len(owners))

    def codes(self, rows: np.ndarray, order: int) -> np.ndarray:
        """Give a row of codes for each of `rows`, or of -1 if its name ends before a run does."""
        codes = np.zeros((len(rows), 1), np.int64)
        for step in range(order):
            words = self.selections.take(rows + step, axis=0, mode="clip")
            codes = (codes[:, :, None] * self.n_words + words[:, None]).reshape(len(rows), -1)
        codes[self.frames_left[rows] < order] = -1
        return codes

    def most_frequent(self, order: int, size: int) -> np.ndarray:
        """List the `size` most frequent runs, as sorted rows of words. Ties go to the smaller."""
        rows = np.flatnonzero(self.frames_left >= order)
        # The smallest codes stand by, with a count of 0, in case too few runs are seen.
        tallies = [(np.arange(size), np.zeros(size))]
        for tally in in_blocks(
            lambda block: np.unique(self.codes(rows[block], order), return_counts=True),
            len(rows),
            self.selections.shape[1] ** order,
        ):
            tallies.append(tally)
            if sum(len(codes) for codes, _ in tallies) > 2 * len(tallies[0][0]):
                tallies = [_merge(tallies)]
        codes, counts = _merge(tallies)
        kept = np.sort(codes[np.argsort(-counts, kind="stable")[:size]])
        return np.column_stack(np.unravel_index(kept, (self.n_words,) * order))

    def counter(self, tuples: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """Return a function that counts `tuples` in pieces of rows, each at its run's first row."""
        size, order = tuples.shape
        stored = np.ravel_multi_index(tuple(tuples.T), (self.n_words,) * order)
        ranking = stored.argsort()
        ascending = stored[ranking]
        weight = self.selections.shape[1] ** (3 - order)

        def count(rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
            codes = self.codes(rows, order)
            places = ascending.searchsorted(codes).clip(max=size - 1)
            known = ascending[places] == codes
            return count_words(ranking[places], lengths, size, known * float(weight))

        return count


def check_runs(assignments: int, order: int) -> None:
    """Refuse to list more runs than could fit."""
    if assignments**order > MAX_RUNS_PER_FRAME:
        raise Refusal(
            f"-a {assignments} gives {assignments**order:,} {order}-grams for each frame. "
            f"The limit is {MAX_RUNS_PER_FRAME:,}."
        )


def _merge(tallies: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    codes, counts = map(np.concatenate, zip(*tallies, strict=True))
    distinct, inverse = np.unique(codes, return_inverse=True)
    return distinct, np.bincount(inverse, counts)
