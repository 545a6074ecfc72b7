import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge, RidgeClassifier, RidgeCV
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sklearn_boaw.stacking.members import ScaledLinear, Screened


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [12, 300])
@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (LinearSVC(dual=False, tol=1e-8, class_weight="balanced"), np.arange(50) % 3),
        (RidgeClassifier(), np.arange(50) % 4 == 0),
        (Ridge(), np.sin(np.arange(50)) + 100),
        (RidgeCV(), np.sin(np.arange(100)).reshape(50, 2)),
    ],
)
def test_scaled_linear_equals_its_estimator_on_weighted_z_scores(estimator, target, width, dtype):
    rng = np.random.default_rng(0)
    X = (rng.laplace(5, 1, (70, width)) * rng.lognormal(0, 4, width)).astype(dtype)
    X[:, 5], X[7] = 0.1, X[8]
    ours = ScaledLinear(estimator, blocks=[3, width - 3]).fit(X[:50], target)
    Z = StandardScaler().fit(X[:50]).transform(X).clip(-3, 3).astype(float)
    Z /= np.sqrt([3] * 3 + [width - 3] * (width - 3))
    plain = clone(estimator).fit(Z[:50], target)
    assert_allclose(
        getattr(ours, "decision_function", ours.predict)(X),
        getattr(plain, "decision_function", plain.predict)(Z),
        atol=1e-3,
    )


def test_scaled_linear_predicts_the_mean_from_constant_columns():
    fitted = ScaledLinear(Ridge()).fit(np.ones((3, 9)), [1.0, 2.0, 6.0])
    assert_allclose(fitted.predict(np.zeros((1, 9))), 3)


@pytest.mark.parametrize("estimator", [GaussianNB(), Ridge()])
def test_screening_keeps_the_telling_columns_whatever_their_scale(estimator):
    rng, y = np.random.default_rng(0), (np.arange(200) % 10 == 0).astype(int)
    X = rng.normal(size=(200, 400))
    X[:, [7, 300]] += np.outer(y, [2, -2])
    fitted = Screened(estimator, n_columns=2).fit(X * rng.lognormal(0, 4, 400), y)
    assert_array_equal(fitted.columns_, [7, 300])


def test_screening_balances_the_classes():
    X, y = np.random.default_rng(0).normal(size=(50, 3)), np.arange(50) < 5
    assert_allclose(Screened(GaussianNB()).fit(X, y).estimator_.class_prior_, 0.5)
