"""The concordance correlation coefficient (CCC), for clip labels and for traces over time."""

import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils.metadata_routing import UNUSED

from sklearn_boaw.traces import are_traces, join_traces, recording_names
from sklearn_boaw.validation import check_choice

# What each formula subtracts from n when it divides the covariance, and the variances.
FORMULAS = {"population": (0, 0), "sample": (1, 1), "mixed": (0, 1)}


def ccc_score(
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: ArrayLike | None = None,
    formula: str = "population",
    average: str = "pooled",
    recordings: ArrayLike | None = None,
    multioutput: str | Sequence[float] = "uniform_average",
    ignore_nan: bool = False,
) -> Any:
    """Compute Lin's concordance correlation coefficient.

    ``2 cov(y, p) / (var(y) + var(p) + (mean(y) - mean(p))²)`` is 1 for a perfect prediction and 0
    for a constant one. It is undefined, and NaN with a warning, for fewer than two pairs or where
    both sides are the same constant.

    Parameters
    ----------
    y_true, y_pred : arrays of shape (n_samples,) or (n_samples, n_targets), or traces
        Traces are a list or object array with one ``(n_steps,)`` or ``(n_steps, n_targets)`` array
        for each recording. A pair of traces may differ in length by a few steps, which are
        dropped from the end, and a NaN in a label trace marks a step without a label.
    sample_weight : array of shape (n_samples,), optional
        A weight for each sample, or for each trace.
    formula : {"population", "sample", "mixed"}, default="population"
        Divide all moments by n (audmetric, AVEC 2019 depression), all by n - 1 (MuSe 2022), or the
        covariance by n and the variances by n - 1 (AVEC 2018 and 2019 cross-cultural).
    average : {"pooled", "recording"}, default="pooled"
        One CCC over everything, or the mean over the recordings for which it is defined.
    recordings : array of shape (n_samples,), optional
        The recording of each sample, for ``average="recording"``, or the name of each trace.
    multioutput : {"uniform_average", "raw_values"} or array, default="uniform_average"
        Return the mean over the targets, one score for each, or their mean with these weights.
    ignore_nan : bool, default=False
        Drop the pairs that hold a NaN, target by target, instead of raising an error.

    Returns
    -------
    float or array of shape (n_targets,)

    Examples
    --------
    >>> round(ccc_score([1, 2, 3], [2, 3, 4]), 3)
    0.571
    >>> labels = [np.array([0, 1]), np.array([10, 11])]
    >>> predicted = [np.array([1, 0]), np.array([11, 10])]
    >>> round(ccc_score(labels, predicted), 3), ccc_score(labels, predicted, average="recording")
    (0.98, -1.0)
    """
    check_choice(formula, "formula", FORMULAS)
    check_choice(average, "average", ("pooled", "recording"))
    if isinstance(multioutput, str):
        check_choice(multioutput, "multioutput", ("uniform_average", "raw_values"))
    weights = _weights(sample_weight, len(y_true))
    if recordings is not None and np.shape(recordings) != weights.shape:
        raise ValueError(f"There are {len(weights)} samples but {np.size(recordings)} recordings.")

    traces = are_traces(y_true, y_pred)
    if average == "recording" and recordings is None and not traces:
        traces = isinstance(y_true, list) and np.ndim(y_true) == 2
        if not traces:
            raise ValueError('average="recording" needs a list of traces, or recordings=.')
    if traces:
        true, predicted, owners = join_traces(y_true, y_pred, recordings)
        weights = weights[owners]
    else:
        true, predicted = _columns(y_true, y_pred)
    if average == "pooled":
        owners = np.zeros(len(true), dtype=np.intp)
    elif not traces:
        owners = np.unique(np.asarray(recordings), return_inverse=True)[1]

    _check_finite(true, "y_true", allow_nan=ignore_nan or traces)
    _check_finite(predicted, "y_pred", allow_nan=ignore_nan)
    scores = np.array(
        [
            _mean_concordance(y, p, weights, owners, formula)
            for y, p in zip(true.T, predicted.T, strict=True)
        ]
    )
    if not isinstance(multioutput, str):
        return float(np.average(scores, weights=multioutput))
    return scores if multioutput == "raw_values" else float(scores.mean())


class CCCScorer(BaseEstimator):
    """Score an estimator by `ccc_score`, as the ``scoring`` of a search or a cross-validation.

    It takes clip labels, with one or several targets, and the traces of `ContinuousRegressor`.
    Sample weights reach it with metadata routing on or off.

    Parameters
    ----------
    formula : {"population", "sample", "mixed"}, default="population"
        How the moments are normalised; see `ccc_score`.
    average : {"pooled", "recording"}, default="pooled"
        One CCC over everything, or the mean over the recordings: the traces of y, else the routed
        ``recordings``, else those that X carries.
    multioutput : "uniform_average" or array, default="uniform_average"
        The weights of the targets. ``[0, 1, 0]`` scores the second of three.
    ignore_nan : bool, default=False
        Drop the pairs that hold a NaN instead of raising an error.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.model_selection import cross_val_score
    >>> X = np.arange(12.0).reshape(-1, 1)
    >>> cross_val_score(LinearRegression(), X, 2 * X[:, 0], scoring=CCCScorer(), cv=3).round(3)
    array([1., 1., 1.])
    """

    __metadata_request__score: ClassVar = {
        "estimator": UNUSED,
        "sample_weight": True,
        "recordings": True,
    }

    def __init__(
        self,
        formula: str = "population",
        *,
        average: str = "pooled",
        multioutput: str | Sequence[float] = "uniform_average",
        ignore_nan: bool = False,
    ) -> None:
        self.formula = formula
        self.average = average
        self.multioutput = multioutput
        self.ignore_nan = ignore_nan

    def score(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        recordings: ArrayLike | None = None,
    ) -> float:
        """Return the CCC between `y` and what the fitted `estimator` predicts for `X`."""
        return ccc_score(
            y,
            estimator.predict(X),
            sample_weight=sample_weight,
            recordings=recording_names(X) if recordings is None else recordings,
            **self.get_params(),
        )

    __call__ = score

    def _accept_sample_weight(self) -> bool:
        return True  # multi-metric searches ask this of every scorer when routing is off


def _weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray:
    if count == 0:
        raise ValueError("y_true is empty.")
    weights = np.ones(count) if sample_weight is None else np.asarray(sample_weight, np.float64)
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but y_true has {count} items.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError("sample_weight must be finite, not negative, and not all zero.")
    return weights


def _columns(y_true: Any, y_pred: Any) -> tuple[np.ndarray, np.ndarray]:
    """Give both one column a target, so that (n,) never broadcasts against (n, 1)."""
    true, predicted = (np.asarray(y, np.float64) for y in (y_true, y_pred))
    if true.shape[:1] != predicted.shape[:1] or true.size != predicted.size:
        raise ValueError(f"y_true has shape {true.shape}, but y_pred has shape {predicted.shape}.")
    return true.reshape(len(true), -1), predicted.reshape(len(true), -1)


def _check_finite(values: np.ndarray, name: str, *, allow_nan: bool) -> None:
    if np.isinf(values).any():
        raise ValueError(f"{name} contains infinity.")
    if not allow_nan and np.isnan(values).any():
        raise ValueError(f"{name} contains NaN. Pass ignore_nan=True to drop those pairs.")


def _mean_concordance(
    y: np.ndarray, p: np.ndarray, weights: np.ndarray, owners: np.ndarray, formula: str
) -> float:
    """Average one target's CCC over the recordings that `owners` numbers."""
    rows = np.flatnonzero(~np.isnan(y + p) & (weights > 0))
    rows = rows[owners[rows].argsort(kind="stable")]
    recordings = np.split(rows, np.flatnonzero(np.diff(owners[rows])) + 1)
    scores = np.array([_concordance(y[r], p[r], weights[r], formula) for r in recordings])
    defined = np.flatnonzero(~np.isnan(scores))
    if not len(defined):
        message = "CCC is undefined for fewer than two pairs, and for two equal constants."
        warnings.warn(message, UndefinedMetricWarning, stacklevel=2)
        return np.nan
    return np.average(scores[defined], weights=[weights[recordings[i]].mean() for i in defined])


def _concordance(y: np.ndarray, p: np.ndarray, weights: np.ndarray, formula: str) -> float:
    if len(y) < 2:
        return np.nan
    shares = weights / weights.sum()
    # Measured from its first value, a constant has a variance of exactly zero.
    gap, y, p = y[0] - p[0], y - y[0], p - p[0]
    y_mean, p_mean = shares @ y, shares @ p
    y, p, gap = y - y_mean, p - p_mean, gap + y_mean - p_mean
    # shares @ shares is 1 / n for equal weights.
    for_covariance, for_variances = (1 - lost * (shares @ shares) for lost in FORMULAS[formula])
    spread = shares @ (y * y + p * p) / for_variances + gap**2
    return 2 * (shares @ (y * p)) / for_covariance / spread if spread else np.nan
