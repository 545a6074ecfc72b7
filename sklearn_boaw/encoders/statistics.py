"""Statistics of each column over a sample."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from sklearn_boaw.core.segments import Segments
from sklearn_boaw.core.sums import power_sums
from sklearn_boaw.core.threads import thread_map
from sklearn_boaw.core.weighting import divide_rows
from sklearn_boaw.encoders.base import Coder, FrameEncoder

_MOMENTS = {"mean": 1, "std": 2, "skew": 3, "kurtosis": 4}
_PERCENTILES = {"min": 0.0, "median": 50.0, "max": 100.0}
_ROUNDING = 1e-13  # of a mean square; a variance under this share of it is only rounding


class StatisticsEncoder(FrameEncoder):
    """Statistics of each column over a sample's frames: the baseline that a codebook has to beat.

    The output has every column for the first statistic, ``mean_<column>, ...``, then for the next.
    As with any functionals, follow it with a ``StandardScaler`` before a linear model.

    Parameters
    ----------
    statistics : sequence of str, default=("mean", "std")
        Any of "mean", "std" (dividing by the number of frames), "skew", "kurtosis" (the excess over
        a Gaussian's), "min", "median", "max", and percentiles such as "p10" or "p99.5".
    standardize : bool, default=False
        First scale each column to the mean 0 and deviation 1 over the training frames.
    speaker_norm : bool or "frames", default=False
        Give every speaker's frames the same mean and deviation, using the speakers that `Segments`
        carries. Unless it is "frames", also subtract each speaker's mean row. A row
        then depends on that speaker's other samples in the call; a lone one is taken as it is.

    Attributes
    ----------
    mean_, scale_ : arrays of shape (n_features,)
        The standardisation; `scale_` is None when it is off.

    Examples
    --------
    >>> StatisticsEncoder(["mean", "max"]).fit_transform([[[1.0], [2.0], [6.0]], [[4.0]]])
    array([[3., 6.],
           [4., 4.]], dtype=float32)
    """

    max_frames = 1  # there is no dictionary to learn

    def __init__(
        self,
        statistics: Sequence[str] = ("mean", "std"),
        *,
        standardize: bool = False,
        speaker_norm: bool | str = False,
    ) -> None:
        self.statistics = statistics
        self.standardize = standardize
        self.speaker_norm = speaker_norm

    @property
    def _names(self) -> list[str]:
        return [self.statistics] if isinstance(self.statistics, str) else list(self.statistics)

    def _percentiles(self) -> dict[int, float]:
        """Map the position of each statistic that is no moment to its percentile."""
        return {i: _percentile(name) for i, name in enumerate(self._names) if name not in _MOMENTS}

    def _learn(self, sample: Segments, rng: np.random.Generator) -> None:
        if not self._names:
            raise ValueError("statistics must name at least one statistic.")
        self._percentiles()

    @property
    def _origin(self) -> np.ndarray:
        """The training mean after scaling."""
        return self._scale(self.mean_.astype(np.float32))

    def _coder(self, n_frames: int) -> Coder:
        order, origin = max(_MOMENTS.get(name, 1) for name in self._names), self._origin

        def summarize(frames: np.ndarray, lengths: np.ndarray) -> np.ndarray:
            return power_sums(frames, lengths, origin, order).reshape(len(lengths), -1)

        return Coder(summarize, order * self.n_features_in_)

    def _describe(self, sums: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        raw = divide_rows(sums, lengths).reshape(len(sums), -1, self.n_features_in_).swapaxes(0, 1)
        rows = np.zeros((len(sums), len(self._names), self.n_features_in_), np.float32)
        for i, name in enumerate(self._names):
            if name in _MOMENTS:
                rows[:, i] = raw[0] + self._origin if name == "mean" else _central(raw, name)
        rows[lengths == 0] = 0
        return rows.reshape(len(sums), -1)

    def _described(
        self, segments: Segments, then: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        rows, percentiles = super()._described(segments, then), self._percentiles()
        if not percentiles:
            return rows
        # Order statistics are no sums, so they need each sample's frames together.
        table, shares = rows.reshape(len(rows), len(self._names), -1), list(percentiles.values())

        def measure(sample: int) -> np.ndarray:
            ordered = np.array(self._scale(segments[sample]).T, order="C")
            ordered.sort()
            above, below = np.modf(np.divide(shares, 100) * (ordered.shape[1] - 1))
            low, high = (
                ordered[:, below.astype(int)],
                ordered[:, np.ceil(below + above).astype(int)],
            )
            return (low + above * (high - low)).T

        samples = np.flatnonzero(segments.lengths)
        for sample, values in zip(samples, thread_map(measure, samples), strict=True):
            table[sample, list(percentiles)] = values
        return rows

    @property
    def _n_features_out(self) -> int:
        return len(self._names) * self.n_features_in_

    def _output_names(self, columns: list[str]) -> list[str]:
        return [f"{name}_{column}" for name in self._names for column in columns]


def _percentile(name: str) -> float:
    if name in _PERCENTILES:
        return _PERCENTILES[name]
    if not re.fullmatch(r"p(100|\d\d?(\.\d+)?)", str(name)):
        known = ", ".join(map(repr, [*_MOMENTS, *_PERCENTILES]))
        raise ValueError(f"statistics takes {known} and percentiles such as 'p10'; got {name!r}.")
    return float(name[1:])


def _central(raw: np.ndarray, name: str) -> np.ndarray:
    """Derive a statistic from the means of the first few powers; a constant column gives 0."""
    mean, variance = raw[0], raw[1] - raw[0] ** 2
    varies = variance > _ROUNDING * raw[1]
    if name == "std":
        return np.sqrt(variance * varies)
    variance = np.where(varies, variance, 1)
    if name == "skew":
        return varies * (raw[2] - 3 * mean * raw[1] + 2 * mean**3) / variance**1.5
    fourth = raw[3] - 4 * mean * raw[2] + 6 * mean**2 * raw[1] - 3 * mean**4
    return varies * (fourth / variance**2 - 3)
