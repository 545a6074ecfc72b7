"""Choosing the words of a numeric codebook, with the same random draws as openXBOW."""

from itertools import chain

import numpy as np

from sklearn_boaw.core.codebooks import lloyd, spread_words
from sklearn_boaw.openxbow.java_random import JavaRandom
from sklearn_boaw.openxbow.messages import Refusal

MAX_UPDATES = 500
_SAME_WORD = 1e-4  # the distance in every coordinate within which ``random`` sees a repeat


def training_subset(rows: np.ndarray, size: int) -> np.ndarray:
    """Draw `size` of the rows, whatever the seed, or keep them all."""
    if not 0 < size < len(rows):
        return rows
    random, drawn = JavaRandom(0), dict[int, None]()
    while len(drawn) < size:
        drawn[random.integer(len(rows))] = None
    return rows[list(drawn)]


def choose_words(rows: np.ndarray, method: str, size: int, seed: int) -> np.ndarray:
    """Sample words from `rows` and refine them, by any method but ``pdf`` and ``generic``.

    For a mixture, these are the means from which it starts.
    """
    if size > len(rows):
        raise Refusal(f"Cannot choose {size:,} words from {len(rows):,} frames. Lower -size.")
    sample = _spread if "++" in method else _uniform
    words = sample(rows, size, JavaRandom(seed))
    if len(words) < size:
        raise Refusal(
            f"Cannot choose {size:,} words from {len(words):,} distinct frames. Lower -size."
        )
    if method.endswith("norm"):
        ranges = np.ptp(rows, axis=0)
        ranges[ranges == 0] = 1
        return _lloyd(rows / ranges, words / ranges) * ranges
    return _lloyd(rows, words) if "kmeans" in method else words


def _lloyd(rows: np.ndarray, words: np.ndarray) -> np.ndarray:
    return lloyd(rows, words, max_iter=MAX_UPDATES, tol=0)[0]


def _spread(rows: np.ndarray, size: int, random: JavaRandom) -> np.ndarray:
    first = random.integer(len(rows))
    words = rows[spread_words(rows, first, np.array([random.real() for _ in range(size - 1)]))]
    return words[: len({word.tobytes() for word in words + np.float32(0)})]


def _uniform(rows: np.ndarray, size: int, random: JavaRandom) -> np.ndarray:
    """Follow openXBOW's imperfect shuffle; if its draws run out, go through the rows in order."""
    count = len(rows)
    words, sums, found = np.empty((size, rows.shape[1])), np.empty(size), 0
    order = np.arange(count)
    draws = (random.integer(left) for left in range(count, 0, -1))
    for turn, position in enumerate(chain(draws, range(count))):
        row = rows[order[position] if turn < count else position].astype(np.float64)
        # Rows that agree in every coordinate have close sums, which are quicker to compare.
        suspects = words[:found][abs(sums[:found] - row.sum()) <= 2 * _SAME_WORD * len(row)]
        if not (abs(suspects - row) < _SAME_WORD).all(axis=1).any():
            words[found], sums[found] = row, row.sum()
            found += 1
        if found == size:
            break
        order[position], order[count - 1 - found] = order[count - 1 - found], order[position]
    return words[:found].astype(np.float32)


def normal_words(size: int, width: int, seed: int) -> np.ndarray:
    """Draw words from the standard normal distribution."""
    return np.fromiter(JavaRandom(seed).normals(), np.float32, size * width).reshape(size, width)


def generic_words(width: int, magnitude: float) -> np.ndarray:
    """List every pattern of signs, counting in binary."""
    bits = np.arange(1 << width)[:, None] >> np.arange(width)[::-1] & 1
    return np.where(bits, np.float32(magnitude), np.float32(-magnitude))


def merge_correlated(words: np.ndarray, threshold: float) -> np.ndarray:
    """Let each word in turn absorb the remaining ones that correlate with it above `threshold`."""
    centred = words - words.mean(axis=1, keepdims=True, dtype=np.float64)
    with np.errstate(invalid="ignore"):  # a flat word correlates with nothing
        units = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    remaining, merged = np.ones(len(words), bool), []
    for first in range(len(words)):
        if remaining[first]:
            absorbed = remaining[first:] & ((units[first:] @ units[first]).clip(-1, 1) > threshold)
            absorbed[0] = True
            merged.append(words[first:][absorbed].mean(axis=0))
            remaining[first:] &= ~absorbed
    return np.array(merged)
