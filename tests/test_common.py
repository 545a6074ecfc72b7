"""scikit-learn's checks, for every estimator that takes arrays."""

import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

from tests.estimators import ENCODERS, PREDICTORS


@estimator_checks.parametrize_with_checks(ENCODERS + PREDICTORS)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("encoder", ENCODERS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_checks_of_names_and_output(encoder, check):
    check(type(encoder).__name__, clone(encoder))
