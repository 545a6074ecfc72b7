import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_boaw.fitting import fit_clone

X, Y = np.random.default_rng(0).normal(size=(2, 12, 1))
GROUPS = np.arange(12) // 3


class Witness(RegressorMixin, BaseEstimator):
    def fit(self, X, y, groups=None):
        self.groups_ = groups
        return self


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def witness(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield Witness().set_fit_request(groups=True) if request.param else Witness()


def test_groups_reach_a_step_of_nested_pipelines(witness):
    model = make_pipeline(StandardScaler(), "passthrough", make_pipeline(witness))
    assert list(fit_clone(model, X, Y[:, 0], GROUPS)[-1][-1].groups_) == list(GROUPS)


@pytest.mark.usefixtures("witness")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cv", [GroupKFold(4), 4])
def test_groups_reach_a_search_only_if_its_folds_use_them(cv):
    search = GridSearchCV(Ridge(), {"alpha": [1]}, cv=cv)
    assert fit_clone(search, X, Y[:, 0], GROUPS).n_splits_ == 4
