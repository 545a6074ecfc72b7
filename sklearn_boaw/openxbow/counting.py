"""Assigning frames to words, and adding them up into raw bags."""

from collections.abc import Callable, Iterator

import numpy as np

from sklearn_boaw.core.bags import bag_of_words
from sklearn_boaw.core.nearest import Codebook
from sklearn_boaw.core.pooling import pool
from sklearn_boaw.core.segments import Segments
from sklearn_boaw.core.spans import span_rows
from sklearn_boaw.openxbow.bags import Bags
from sklearn_boaw.openxbow.frames import Frames
from sklearn_boaw.openxbow.messages import Refusal
from sklearn_boaw.openxbow.mixtures import posteriors
from sklearn_boaw.openxbow.model import Model, NumericCodebook
from sklearn_boaw.openxbow.ngrams import Runs, check_runs
from sklearn_boaw.openxbow.reals import in_blocks
from sklearn_boaw.openxbow.text import term_counter

MAX_BAG_VALUES = 1 << 31
EMPTY_BAG_ENTRY = 0.001

# Sums one part of a bag over consecutive pieces of the given rows: count(rows, lengths).
Counter = Callable[[np.ndarray, np.ndarray], np.ndarray]


class _RowNumbers(Segments):
    """Bags whose frames are their row numbers, by which text and n-grams are looked up too."""

    def __init__(self, bags: Bags) -> None:
        super().__init__(np.empty((len(bags.rows), 0)), bags.starts, bags.stops)
        self.rows = bags.rows

    def read(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        return self.rows[span_rows(starts, stops)]


def check_size(n_bags: int, width: int) -> None:
    """Refuse more bags than could fit."""
    if n_bags * width > MAX_BAG_VALUES:
        raise Refusal(
            f"{n_bags:,} bags of {width:,} words exceed the limit of {MAX_BAG_VALUES:,} numbers. "
            "Learn with -B and no -o, and then apply the codebook to parts of the input."
        )


def group_values(
    values: np.ndarray, columns: list[int], rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Take a group's columns, as a view if they are consecutive."""
    if columns == list(range(columns[0], columns[0] + len(columns))):
        return values[rows, columns[0] : columns[-1] + 1]
    return values[rows].take(columns, axis=1)


def count_bags(model: Model, frames: Frames, bags: Bags) -> np.ndarray:
    """Return the raw bags: text first, then each numeric group."""
    check_size(len(bags), model.width)
    counters = [term_counter(frames.texts, model.dictionary)] if model.dictionary else []
    for codebook, columns in zip(model.codebooks, frames.roles.feature_groups, strict=True):
        counters += _counters(codebook, frames, columns)
    counts = np.empty((len(bags), model.width), np.float32)

    def summarize(rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return np.hstack([count(rows, lengths) for count in counters], dtype=np.float32)

    cost = max(map(_frame_cost, model.codebooks), default=1)
    pool(_RowNumbers(bags), summarize, model.width, counts.__setitem__, frame_cost=cost)
    counts[bags.lengths == 0, model.n_terms :] = EMPTY_BAG_ENTRY
    return counts


def _frame_cost(codebook: NumericCodebook) -> int:
    size, width = codebook.words.shape
    order = max(codebook.ngrams, default=1)
    return width + (4 * size if codebook.mixture else codebook.assignments**order)


def _counters(codebook: NumericCodebook, frames: Frames, columns: list[int]) -> list[Counter]:
    if codebook.ngrams:
        check_runs(codebook.assignments, max(codebook.ngrams))
        runs = select_runs(codebook, frames, columns)
        return [runs.counter(tuples) for tuples in codebook.ngrams.values()]
    if codebook.mixture:
        share = posteriors(codebook.words, codebook.mixture)
        return [
            lambda rows, lengths: np.add.reduceat(
                share(group_values(frames.values, columns, rows)), lengths.cumsum() - lengths
            )
        ]
    search = Codebook(codebook.words, workload=len(frames))
    return [
        lambda rows, lengths: bag_of_words(
            search, group_values(frames.values, columns, rows), lengths, **codebook.assignment
        )
    ]


def select_runs(codebook: NumericCodebook, frames: Frames, columns: list[int]) -> Runs:
    """Assign every frame, active or not, for the sake of n-grams."""
    selections = np.concatenate(list(select_words([codebook], frames, [columns])))
    return Runs(selections, frames.owners, len(codebook.words))


def select_words(
    codebooks: list[NumericCodebook], frames: Frames, groups: list[list[int]]
) -> Iterator[np.ndarray]:
    """Yield blocks of each frame's words: nearest first, and group after group."""
    searches = [Codebook(codebook.words, workload=len(frames)) for codebook in codebooks]

    def select(rows: slice) -> np.ndarray:
        return np.hstack(
            [
                search.ranked(group_values(frames.values, columns, rows), codebook.assignments)
                for search, codebook, columns in zip(searches, codebooks, groups, strict=True)
            ]
        )

    width = frames.values.shape[1] + sum(codebook.assignments for codebook in codebooks)
    return in_blocks(select, len(frames), width)
