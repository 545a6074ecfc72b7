"""openXBOW's mixtures, which are not the standard ones that ``core`` learns."""

from collections.abc import Callable

import numpy as np

from sklearn_boaw.core.scaling import Moments
from sklearn_boaw.openxbow.model import Mixture
from sklearn_boaw.openxbow.reals import TINY, in_blocks
from sklearn_boaw.openxbow.words import MAX_UPDATES

_VARIANCE_FLOOR = 1e-9  # of a column's variance


def learn_mixture(rows: np.ndarray, means: np.ndarray, mode: int) -> tuple[np.ndarray, Mixture]:
    """Refine `means` by EM in which a row only counts for its best component."""
    moments = Moments.of(rows[:: 1 + len(rows) // 4096])
    centre, floor = moments.mean, np.maximum(_VARIANCE_FLOOR * moments.scale**2, TINY)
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
    priors = np.log(weights, out=np.full(len(weights), -1e300), where=weights > 0)
    constants = priors - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
    factors = np.column_stack([constants, means / variances, -0.5 / variances])
    best = np.empty(len(rows), np.int64)

    def sum_block(block: slice) -> np.ndarray:
        powers = np.ones((len(factors.T), len(best[block])))  # 1, x and x², one column a row
        centred, squares = np.split(powers[1:], 2)
        np.square(np.subtract(rows[block].T, centre[:, None], out=centred), out=squares)
        scores = factors @ powers
        best[block] = scores.argmax(axis=0)
        scores -= scores.max(axis=0)
        # Clipping spares exp its slow path for results too small to matter.
        shares = 1 / np.exp(scores.clip(-50, out=scores), out=scores).sum(axis=0)
        scores[:] = 0
        scores[best[block], np.arange(len(shares))] = shares
        return scores @ powers.T

    sums = np.asarray(sum(in_blocks(sum_block, len(rows), sum(factors.shape))))
    return best, sums[:, 0], sums[:, 1:]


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
