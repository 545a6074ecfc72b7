import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_boaw import StrengthModelStack

Y = np.arange(80) % 2


def stack(**settings):
    final = LogisticRegression()
    return StrengthModelStack([("ridge", RidgeClassifier())], final_estimator=final, **settings)


def test_a_selector_that_does_not_declare_its_use_of_labels_is_refitted_in_each_fold():
    noise = np.random.default_rng(0).normal(size=(80, 2000))
    model = stack(features=make_pipeline(SelectKBest(k=20)), passthrough=False).fit(noise, Y)
    assert abs(model.final_estimator_.coef_.item()) < 1  # a leak earns the score a weight above 2


@pytest.mark.parametrize("speakers", [np.arange(80) // 8, np.repeat(list("abcdefghij"), 8)])
def test_a_speaker_column_makes_the_folds_and_is_no_feature(speakers):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=list("xyz"))
    expected = stack().fit(table, Y, groups=speakers).decision_function(table)
    named = table.assign(Speaker=speakers)
    np.testing.assert_allclose(stack(cv=None).fit(named, Y).decision_function(named), expected)


@pytest.mark.filterwarnings("error")
def test_a_pipeline_with_a_stack_can_have_pandas_output():
    X = np.random.default_rng(0).normal(size=(80, 3))
    model = make_pipeline(StandardScaler(), stack())
    expected = model.fit(X, Y).predict(X)
    np.testing.assert_array_equal(
        model.set_output(transform="pandas").fit(X, Y).predict(X), expected
    )
    assert model.transform(X).columns.size == 4
