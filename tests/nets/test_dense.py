import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multioutput import MultiOutputRegressor

from sklearn_boaw import CCCScorer, DenseRegressor, ccc_score
from sklearn_boaw.nets.modules import DenseNetwork

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 4))
Y = X[:, :2] + 0.3 * rng.normal(size=(400, 2))


def test_the_defaults_learn_a_curved_function_from_a_few_hundred_rows():
    y = X[:, 0] * X[:, 1] + np.abs(X[:, 2])
    model = DenseRegressor(random_state=0).fit(X[:300], y[:300])
    assert ccc_score(y[300:], model.predict(X[300:])) > 0.85


@pytest.mark.parametrize(("n_rows", "n_epochs"), [(128, 160), (400, 40)])
def test_little_data_gets_more_epochs(n_rows, n_epochs):
    assert len(DenseRegressor(1, n_units=2).fit(X[:n_rows], Y[:n_rows]).history_) == n_epochs


def test_rows_without_any_label_change_nothing():
    model = DenseRegressor(n_units=8, max_epochs=2, random_state=0)
    expected = model.fit(X, Y).predict(X)
    model.fit(np.vstack([X + 9, X]), np.vstack([Y * np.nan, Y]))
    np.testing.assert_array_equal(model.predict(X), expected)


def test_the_weights_load_into_the_public_module():
    shape = {"n_layers": 5, "n_units": 8, "residual": True, "activation": "elu"}
    model = DenseRegressor(**shape, dropout=[0.2, 0.6], max_epochs=2, clip=None).fit(X, Y)
    module = DenseNetwork(4, 2, **shape).eval()
    module.load_state_dict({name: torch.tensor(value) for name, value in model.weights_.items()})
    outputs = module(torch.tensor((X - X.mean(axis=0)) / X.std(axis=0)).float()).detach().numpy()
    expected = outputs * Y.std(axis=0) + Y.mean(axis=0)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-4)


def test_dropout_is_searched_for_each_target():
    network = DenseRegressor(n_units=8, max_epochs=5, learning_rate=0.05, random_state=0)
    search = GridSearchCV(network, {"dropout": [0.1, 0.98]}, scoring=CCCScorer(), cv=GroupKFold(2))
    model = MultiOutputRegressor(search).fit(X, Y, groups=np.arange(400) % 4)
    assert [each.best_params_["dropout"] for each in model.estimators_] == [0.1, 0.1]


def test_cues_that_depend_on_the_speaker_give_a_speaker_dependent_gain():
    speakers = np.arange(400) % 8
    inputs = np.column_stack([X, np.eye(8)[speakers]])
    y = X[:, 0] * np.where(speakers % 2, 1, -1) + 0.5 * X[:, 1]
    test = (speakers < 2) & (np.arange(400) < 200)
    model = DenseRegressor(
        n_units=32, dropout=0.1, learning_rate=0.02, max_epochs=20, random_state=0
    )
    independent, dependent = (
        ccc_score(y[test], model.fit(inputs[train], y[train]).predict(inputs[test]))
        for train in (speakers >= 2, ~test)
    )
    assert dependent > independent + 0.3


def test_a_short_fit_does_not_overshoot_the_spread_of_the_labels():
    model = DenseRegressor(max_epochs=5, random_state=0).fit(X, Y[:, 0])
    assert model.predict(X).std() == pytest.approx(Y[:, 0].std(), rel=0.3)
