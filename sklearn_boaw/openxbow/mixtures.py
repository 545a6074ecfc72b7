"""openXBOW's mixtures, which are not the standard ones that ``core`` learns."""

from collections.abc import Callable

import numpy as np

from sklearn_boaw.openxbow.model import Mixture
from sklearn_boaw.openxbow.reals import TINY, row_blocks
from sklearn_boaw.openxbow.words import MAX_UPDATES

_VARIANCE_FLOOR = 1e-9  # of a column's variance


def learn_mixture(rows: np.ndarray, means: np.ndarray, mode: int) -> tuple[np.ndarray, Mixture]:
    """Refine `means` by EM in which a row only counts for its best component."""
    centre, spread = rows.mean(axis=0, dtype=np.float64), rows.var(axis=0, dtype=np.float64)
    floor = np.maximum(_VARIANCE_FLOOR * np.where(spread > 0, spread, 1), TINY)
    means, variances = means - centre, np.ones(means.shape)
    weights, previous = np.full(len(means), 1 / len(means)), np.full(len(rows), -1)
    for _ in range(MAX_UPDATES):
        best, totals, sums = _expect(rows, centre, weights, means, variances)
        if np.array_equal(best, previous):
            break
        used = totals > 0
        means[used], squares = np.hsplit(sums[used] / totals[used, None], 2)
        variances[used] = np.maximum(squares - means[used] ** 2, floor)
        weights, previous = totals / totals.sum(), best
    mixture = Mixture(mode, weights.astype(np.float32), variances.astype(np.float32))
    return (means + centre).astype(np.float32), mixture


def _expect(
    rows: np.ndarray,
    centre: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's component, and each component's weighted count and sums of x and x²."""
    with np.errstate(divide="ignore"):
        constants = np.log(weights) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
    factors = np.hstack([means / variances, -0.5 / variances]).T
    best, totals, sums = np.empty(len(rows), int), np.zeros(len(means)), np.zeros(factors.T.shape)
    for block in row_blocks(len(rows), max(factors.shape)):
        centred = rows[block] - centre
        powers = np.hstack([centred, centred**2])
        scores = powers @ factors + constants
        best[block] = scores.argmax(axis=1)
        # Clipping spares exp its slow path for results too small to matter.
        shares = 1 / np.exp((scores - scores.max(axis=1, keepdims=True)).clip(-50)).sum(axis=1)
        totals += np.bincount(best[block], shares, len(means))
        cells = best[block, None] * len(factors) + np.arange(len(factors))
        sums.flat += np.bincount(cells.ravel(), (shares[:, None] * powers).ravel(), sums.size)
    return best, totals, sums


def posteriors(means: np.ndarray, mixture: Mixture) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that shares each frame among the components, in openXBOW's float32.

    Every likelihood has `TINY` added, so a frame far from all components is shared equally.
    """
    weights = mixture.weights if mixture.mode == 2 else np.float32(1 / len(means))
    with np.errstate(all="ignore"):
        variances = np.maximum(mixture.variances, TINY)
        volumes = (variances.cumprod(axis=1)[:, -1] + TINY).astype(np.float64)
        heights = 1 / np.sqrt(np.float64(2 * np.pi) ** means.shape[1] * volumes)
        peaks = weights * heights.astype(np.float32)
    columns = np.ascontiguousarray([means.T, 1 / variances.T])

    @np.errstate(all="ignore")
    def share(frames: np.ndarray) -> np.ndarray:
        distances, term = np.zeros((2, len(frames), len(means)), np.float32)
        for values, mean, precision in zip(frames.T, *columns, strict=True):
            np.square(np.subtract(values[:, None], mean, out=term), out=term)
            distances += np.multiply(term, precision, out=term)
        densities = np.exp(distances * -0.5, dtype=np.float64).astype(np.float32)
        likelihoods = np.nan_to_num(peaks * densities) + TINY
        return likelihoods / likelihoods.sum(axis=1, keepdims=True, dtype=np.float64)

    return share
