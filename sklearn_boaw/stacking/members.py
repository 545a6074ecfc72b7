"""The default members and final estimator of a stack, made to be quick on very wide features."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import BayesianRidge
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC, LinearSVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sklearn_boaw.stacking.base import DelegatingEstimator
from sklearn_boaw.validation import check_count

CLIP = 3.0  # deviations; functionals have outliers that would otherwise decide a linear model
MATRIX: dict[str, Any] = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


def default_members(*, classifier: bool) -> list[tuple[str, Any]]:
    """Return the four members of Kao et al., or their counterparts for regression."""
    if classifier:
        tree = DecisionTreeClassifier(max_depth=3, max_features="sqrt")
        return [
            ("svm", default_final()),
            ("adaboost", Screened(AdaBoostClassifier(tree))),
            ("forest", Screened(RandomForestClassifier(min_samples_leaf=2))),
            ("bayes", Screened(GaussianNB())),
        ]
    tree = DecisionTreeRegressor(max_depth=3, max_features="sqrt")
    return [
        ("svm", ScaledLinear(LinearSVR(loss="squared_epsilon_insensitive", dual=False))),
        ("adaboost", Screened(AdaBoostRegressor(tree))),
        ("forest", Screened(RandomForestRegressor(min_samples_leaf=2, max_features="sqrt"))),
        ("bayes", ScaledLinear(BayesianRidge())),
    ]


def default_final() -> "ScaledLinear":
    """Return a standardised, class-balanced linear SVM."""
    return ScaledLinear(LinearSVC(class_weight="balanced", dual=False))


class _Standardized(DelegatingEstimator):
    """A classifier or a regressor, as the estimator inside it is, on clipped z-scores."""

    estimator: Any
    estimator_: Any

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, for a classifier."""
        return self.estimator_.classes_

    def _learn_scaling(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        several = get_tags(self).target_tags.multi_output
        X, y = validate_data(self, X, y, multi_output=several, **MATRIX)
        if is_classifier(self):
            check_classification_targets(y)
        X = _dense(X)
        self.mean_ = X.mean(axis=0, dtype=np.float64).astype(X.dtype)
        centred = X - self.mean_
        deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred, dtype=np.float64) / len(X))
        varies = deviation > 1e-12 * np.abs(self.mean_) + 1e-30
        self.scale_ = np.where(varies, deviation, np.inf).astype(X.dtype)
        return _clipped(centred, self.scale_), y

    def _z_scores(self, X: Any, columns: Any = slice(None)) -> np.ndarray:
        X = _dense(validate_data(self, X, reset=False, **MATRIX)[:, columns])
        return _clipped(X - self.mean_[columns], self.scale_[columns])

    def _model(self) -> Any:
        return self.estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class ScaledLinear(_Standardized):
    """A linear model on standardised columns, in which every block of columns counts the same.

    As a stack's final estimator, it keeps a few dozen scores from drowning among thousands of
    features. With more columns than rows it solves the same problem in the rows' span, which is
    much quicker.

    Parameters
    ----------
    estimator : linear classifier or regressor
        One with an L2 penalty and a ``coef_``, such as `LinearSVC` or `RidgeCV`.
    blocks : sequence of int, optional
        The widths of consecutive blocks of columns; by default all are one block. Inside a stack,
        this is set to the scores and each view.

    Attributes
    ----------
    mean_, scale_ : arrays of shape (n_features,)
        They give the z-scores, which are clipped to 3. A constant column has an infinite scale.
    coef_, intercept_ : arrays
        The model, on the z-scores.
    estimator_ : estimator
        The fitted clone, in coordinates of its own.

    Examples
    --------
    >>> from sklearn.linear_model import RidgeCV
    >>> from sklearn_boaw import StrengthModelStack
    >>> stack = StrengthModelStack(final_estimator=ScaledLinear(RidgeCV()))
    """

    def __init__(self, estimator: Any, *, blocks: Sequence[int] | None = None) -> None:
        self.estimator = estimator
        self.blocks = blocks

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to a matrix."""
        Z, y = self._learn_scaling(X, y)
        blocks = [Z.shape[1]] if self.blocks is None else self.blocks
        if sum(blocks) != Z.shape[1]:
            raise ValueError(f"blocks sum to {sum(blocks)}, but X has {Z.shape[1]} columns.")
        weights = np.repeat(np.power(blocks, -0.5), blocks).astype(Z.dtype)
        Z *= weights
        level = 0
        if not is_classifier(self):  # LinearSVR would shrink a large intercept
            level = y.mean(axis=0)
            y = y - level
        self.estimator_ = clone(self.estimator)
        wide = Z.shape[1] > len(Z) and Z.any()
        coef = _fit_in_span(self.estimator_, Z, y) if wide else self.estimator_.fit(Z, y).coef_
        self.coef_, self.intercept_ = coef * weights, self.estimator_.intercept_ + level
        return self

    @available_if(is_classifier)
    def decision_function(self, X: Any) -> np.ndarray:
        """Return a score for each class, or with two classes for the second."""
        scores = np.reshape(values := self._linear(X), (len(values), -1))
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the highest score, or the regression."""
        if not is_classifier(self):
            return self._linear(X)
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]

    def _linear(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._z_scores(X) @ self.coef_.T + self.intercept_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        several = get_tags(self.estimator).target_tags.multi_output
        tags.target_tags.multi_output = several and tags.estimator_type == "regressor"
        return tags


class Screened(_Standardized):
    """A model on the standardised columns that say most about y, with the classes balanced.

    Boosting and forests are slow on tens of thousands of columns, and naive Bayes counts the same
    evidence thousands of times.

    Parameters
    ----------
    estimator : classifier or regressor
        A classifier must take ``sample_weight`` and have ``predict_proba``.
    n_columns : int, default=512
        How many columns to keep: those whose class means differ most, or most correlated with y.

    Attributes
    ----------
    mean_, scale_ : arrays of shape (n_features,)
        They give the z-scores, which are clipped to 3.
    columns_ : array of int
        The columns kept.
    estimator_ : estimator
        The fitted clone.

    Examples
    --------
    >>> X = np.array([[5.0, 0.0], [6.0, 0.1], [6.0, 1.0], [5.0, 0.9]])
    >>> Screened(GaussianNB(), n_columns=1).fit(X, [0, 0, 1, 1]).columns_
    array([1])
    """

    def __init__(self, estimator: Any, *, n_columns: int = 512) -> None:
        self.estimator = estimator
        self.n_columns = n_columns

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to a matrix."""
        check_count(self.n_columns, "n_columns")
        Z, y = self._learn_scaling(X, y)
        if is_classifier(self):
            belongs = y == np.unique(y)[:, None]
            relevance = ((belongs / belongs.sum(1, keepdims=True)).astype(Z.dtype) @ Z).var(axis=0)
            balance = {"sample_weight": compute_sample_weight("balanced", y)}
        else:
            relevance, balance = np.abs((y - y.mean()).astype(Z.dtype) @ Z), {}
        self.columns_ = np.sort(np.argsort(-relevance, kind="stable")[: self.n_columns])
        self.estimator_ = clone(self.estimator).fit(Z[:, self.columns_], y, **balance)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the inner estimator's predictions."""
        check_is_fitted(self)
        return self.estimator_.predict(self._z_scores(X, self.columns_))

    @available_if(is_classifier)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the inner classifier's probabilities."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(self._z_scores(X, self.columns_))


def _fit_in_span(estimator: Any, Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fit `estimator` to the rows' coordinates in their own span; return weights for Z itself.

    An L2 penalty puts the solution in that span, and the Cholesky factor of Z Z' holds the
    coordinates. Pivoting copes with rows that depend on others, as centred rows always do.
    """
    gram = (Z @ Z.T).astype(np.float64)
    factor, order, rank, _ = linalg.lapack.dpstrf(gram, 1e-5 * gram.max(), lower=True)
    factor, order = np.tril(factor)[:, :rank], order - 1
    estimator.fit(factor[order.argsort()], y)
    mixture = np.zeros((len(Z), *estimator.coef_.shape[:-1]), Z.dtype)
    mixture[order[:rank]] = linalg.solve_triangular(factor[:rank].T, estimator.coef_.T)
    return mixture.T @ Z


def _clipped(centred: np.ndarray, scale: np.ndarray) -> np.ndarray:
    centred /= scale
    return centred.clip(-CLIP, CLIP, out=centred)


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X
