"""The one nearest word of each frame, for the frames where float32 leaves no doubt.

Lanes hold frames, so each frame's best and second-best scores stay in registers and nothing is
stored. With narrow frames, where a score costs little, that is much faster than `ranking`.
"""

import numpy as np
from numba import types

from sklearn_boaw.core.kernels import vectors as v
from sklearn_boaw.core.kernels.compiling import kernel, reads, routine, writes
from sklearn_boaw.core.kernels.expansion import HUGE, Expansion, score_error
from sklearn_boaw.core.kernels.products import add_products
from sklearn_boaw.core.kernels.vectors import WIDTH


def clear_winners(frames: np.ndarray, expansion: Expansion) -> np.ndarray:
    """Find each frame's nearest word, or -1 where another comes too close to tell."""
    winners = np.empty(len(frames), np.int32)
    arrays = expansion.centre, expansion.slopes, expansion.biases, expansion.least_norm
    _find(frames, *arrays, v.aligned(1, frames.shape[1], WIDTH), v.aligned(4, WIDTH), winners)
    return winners


@routine
def _transpose(
    frames: np.ndarray, first: int, count: int, centre: np.ndarray, tile: np.ndarray
) -> object:
    """Put centred frames in the lanes of `tile`, and return their squared norms."""
    for lane in range(count):
        for column in range(len(centre)):
            tile[0, column, lane] = frames[np.uintp(first + lane), column]
    norms = v.splat(0)
    for column in range(len(centre)):
        centred = v.subtract(v.load(tile, (0, column, 0)), v.broadcast(centre, (column,)))
        v.store(tile, (0, column, 0), centred)
        norms = v.fma(centred, centred, norms)
    return norms


@routine
def _compete(scores: object, word: int, standings: tuple) -> tuple:
    best, second, winners = standings
    return (
        v.minimum(scores, best),
        v.minimum(second, v.maximum(scores, best)),
        v.where_less(scores, best, v.splat(word), winners),
    )


@kernel(
    *(reads("float32", ndim) for ndim in (2, 1, 2, 1)),
    types.float64,
    writes("float32", 3),
    writes("float32", 2),
    writes("int32", 1),
)
def _find(
    frames: np.ndarray,
    centre: np.ndarray,
    slopes: np.ndarray,
    biases: np.ndarray,
    least_norm: float,
    tile: np.ndarray,
    results: np.ndarray,
    winners: np.ndarray,
) -> None:
    for first in range(0, len(frames), WIDTH):
        count = min(WIDTH, len(frames) - first)
        v.store(results, (0, 0), _transpose(frames, first, count, centre, tile))
        standings = v.splat(np.inf), v.splat(np.inf), v.splat(0)
        for word in range(0, len(slopes), 6):
            starts = (
                v.broadcast(biases, (word,)),
                v.broadcast(biases, (word + 1,)),
                v.broadcast(biases, (word + 2,)),
                v.broadcast(biases, (word + 3,)),
                v.broadcast(biases, (word + 4,)),
                v.broadcast(biases, (word + 5,)),
            )
            a, b, c, d, e, f = add_products(slopes, word, tile, 0, starts)
            standings = _compete(b, word + 1, _compete(a, word, standings))
            standings = _compete(d, word + 3, _compete(c, word + 2, standings))
            standings = _compete(f, word + 5, _compete(e, word + 4, standings))
        for row in range(3):
            v.store(results, (row + 1, 0), standings[row])
        for lane in range(count):
            norm, best, second = least_norm + results[0, lane], results[1, lane], results[2, lane]
            clear = (norm < HUGE) & (second - best > score_error(norm, best, len(centre)))
            winners[np.uintp(first + lane)] = results[3, lane] if clear else -1
