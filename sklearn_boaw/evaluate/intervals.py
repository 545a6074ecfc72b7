"""Confidence intervals from resampling whole speakers."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

from sklearn_boaw.metrics import ccc_score
from sklearn_boaw.traces import are_traces
from sklearn_boaw.validation import check_choice, check_count

Metric = str | Callable[[Any, Any], float]


class Interval(NamedTuple):
    """A score on all the data, and the ends of its confidence interval."""

    score: float
    low: float
    high: float

    @classmethod
    def from_scores(cls, scores: np.ndarray, confidence: float = 0.95) -> "Interval":
        """Summarise what `resampled_scores` returns."""
        check_scalar(
            confidence, "confidence", Real, min_val=0, max_val=1, include_boundaries="neither"
        )
        draws = pd.Series(scores[1:])  # its quantiles skip the draws whose score is undefined
        return cls(float(scores[0]), *draws.quantile([(1 - confidence) / 2, (1 + confidence) / 2]))


def bootstrap_interval(
    y_true: Any,
    y_pred: Any,
    groups: ArrayLike | None = None,
    *,
    metric: Metric = "ccc",
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Any = 0,
) -> Interval:
    """Score predictions, with a percentile interval from resampling whole speakers.

    One speaker's clips share their errors, so resampling clips would give too narrow an interval.

    Parameters
    ----------
    y_true, y_pred : arrays with one item for each sample, or lists of traces
        The labels, and predictions made without them, such as those of ``cross_val_predict``.
    groups : array of shape (n_samples,), optional
        The speaker of each sample. Without it, each sample or trace is resampled on its own.
    metric : {"ccc", "uar"} or callable, default="ccc"
        The concordance correlation, the unweighted average recall, or ``f(y_true, y_pred)``.
    confidence : float, default=0.95
        The share of the resampled scores that the interval holds.
    n_resamples : int, default=1000
        How many times the speakers are drawn.
    random_state : int, RandomState or None, default=0
        Fixes the draws.

    Returns
    -------
    Interval
        A named tuple of ``score``, ``low`` and ``high``. The ends are NaN for a single speaker.

    Examples
    --------
    >>> labels = ["sad", "glad"] * 4
    >>> predicted = ["sad", "glad", "sad", "glad", "sad", "sad", "glad", "glad"]
    >>> bootstrap_interval(labels, predicted, [1, 1, 2, 2, 3, 3, 4, 4], metric="uar")
    Interval(score=0.75, low=0.5, high=1.0)
    """
    scores = resampled_scores(y_true, [y_pred], groups, metric, n_resamples, random_state)
    return Interval.from_scores(scores[0], confidence)


def bootstrap_difference(
    y_true: Any,
    y_pred: Any,
    y_other: Any,
    groups: ArrayLike | None = None,
    *,
    metric: Metric = "ccc",
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Any = 0,
) -> Interval:
    """Give one system's score minus another's, with an interval from the same draws of speakers.

    The two differ reliably where this interval excludes zero, even if their own intervals overlap.

    Parameters
    ----------
    y_true : array with one item for each sample, or list of traces
        The labels.
    y_pred, y_other : like `y_true`
        The two systems' predictions. The result is positive where `y_pred` scores higher.
    groups : array of shape (n_samples,), optional
        The speaker of each sample.
    metric : {"ccc", "uar"} or callable, default="ccc"
        As for `bootstrap_interval`.
    confidence : float, default=0.95
        The share of the resampled differences that the interval holds.
    n_resamples : int, default=1000
        How many times the speakers are drawn.
    random_state : int, RandomState or None, default=0
        Fixes the draws.

    Returns
    -------
    Interval
        A named tuple of ``score``, ``low`` and ``high``. The ends are NaN for a single speaker.

    Examples
    --------
    >>> labels = ["sad", "glad"] * 4
    >>> bootstrap_difference(labels, labels, ["sad"] * 8, [1, 1, 2, 2, 3, 3, 4, 4], metric="uar")
    Interval(score=0.5, low=0.5, high=0.5)
    """
    scores = resampled_scores(y_true, [y_pred, y_other], groups, metric, n_resamples, random_state)
    return Interval.from_scores(scores[0] - scores[1], confidence)


def resampled_scores(
    y_true: Any,
    systems: list[Any],
    groups: ArrayLike | None,
    metric: Metric,
    n_resamples: int = 1000,
    random_state: Any = 0,
) -> np.ndarray:
    """Return a row for each system: its score on all the data, then on each shared draw."""
    check_count(n_resamples, "n_resamples")
    speakers = np.arange(len(y_true)) if groups is None else _codes(groups, "groups")
    lengths = [len(values) for values in (y_true, *systems, speakers)]
    if len(set(lengths)) > 1:
        raise ValueError(f"The labels, predictions and groups differ in length: {lengths}.")
    n_speakers = len(np.unique(speakers))

    true, *predictions = _indexable([y_true, *systems])
    if not callable(metric):
        check_choice(metric, "metric", ("ccc", "uar"))
        if metric == "uar":
            labels = np.concatenate([true, *predictions], axis=None, dtype=object)
            true, *predictions = _codes(labels, "The labels").reshape(-1, len(true))
        metric = _average_recall if metric == "uar" else ccc_score

    rng = check_random_state(random_state)
    scores = np.full((len(systems), 1 + n_resamples), np.nan)
    rows = everything = np.arange(len(true))
    for column in scores.T[: None if n_speakers > 1 else 1]:  # a lone speaker gives no interval
        column[:] = [metric(true[rows], predicted[rows]) for predicted in predictions]
        times_drawn = np.bincount(rng.randint(n_speakers, size=n_speakers), minlength=n_speakers)
        rows = everything.repeat(times_drawn[speakers])
    return scores


def _codes(values: ArrayLike, name: str) -> np.ndarray:
    codes, _ = pd.Series(values).factorize()
    if (codes < 0).any():
        raise ValueError(f"{name} must have no missing values.")
    return codes


def _indexable(sides: list[Any]) -> list[np.ndarray]:
    if are_traces(*sides[:2]):
        return [np.fromiter(traces, object, len(traces)) for traces in sides]
    return [np.asarray(values) for values in sides]


def _average_recall(true: np.ndarray, predicted: np.ndarray) -> float:
    """Equal ``balanced_accuracy_score`` on class numbers, without its checks on every draw."""
    sizes, hits = np.bincount(true), np.bincount(true, true == predicted)
    return (hits[sizes > 0] / sizes[sizes > 0]).mean()
