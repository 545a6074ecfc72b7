"""How our meta-estimators fit the estimators that they are given."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import has_fit_parameter

from sklearn_boaw.splits import take_rows


def seeded_clone(estimator: Any, random_state: Any) -> Any:
    """Clone `estimator`, and draw each nested ``random_state`` that is unset from the given one."""
    estimator = clone(estimator)
    if random_state is None:
        return estimator
    rng = check_random_state(random_state)
    for name, value in sorted(estimator.get_params().items()):
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: int(rng.randint(2**31 - 1))})
    return estimator


def groups_for(estimator: Any, groups: np.ndarray | None) -> dict[str, np.ndarray]:
    """Return `groups` as a keyword for `estimator`, if there are any and its ``fit`` takes them."""
    return (
        {"groups": groups} if groups is not None and has_fit_parameter(estimator, "groups") else {}
    )


def fit_clone(estimator: Any, X: Any, y: np.ndarray, groups: np.ndarray | None = None) -> Any:
    """Fit a clone of `estimator`, or one a target if a regressor cannot take y whole."""
    if isinstance(estimator, FrozenEstimator):
        return estimator.fit(X, y)
    if y.ndim == 2 and is_regressor(estimator):
        gaps = np.isnan(y).any()
        if gaps or not get_tags(estimator).target_tags.multi_output:
            estimator = PerTargetRegressor(estimator)
    return clone(estimator).fit(X, y, **groups_for(estimator, groups))


def side_by_side(matrices: Iterable[Any]) -> Any:
    """Join matrices by their columns; a lone one is returned as it is, a DataFrame too."""
    blocks = list(matrices)
    if len(blocks) == 1:
        return blocks[0]
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.hstack(blocks)


class PerTargetRegressor(RegressorMixin, BaseEstimator):
    """Fit one regressor to each column of y, on the samples where that column is not NaN.

    Parameters
    ----------
    estimator : regressor
        What to clone for each target.

    Attributes
    ----------
    estimators_ : list of regressors
        One for each target.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Fit to y of shape (n_samples, n_targets)."""
        self.estimators_ = []
        for target in y.T:
            rows = np.flatnonzero(~np.isnan(target))
            known = X if len(rows) == len(y) else take_rows(X, rows)
            own_groups = None if groups is None else groups[rows]
            self.estimators_.append(fit_clone(self.estimator, known, target[rows], own_groups))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return an array of shape (n_samples, n_targets)."""
        return np.column_stack([estimator.predict(X) for estimator in self.estimators_])
