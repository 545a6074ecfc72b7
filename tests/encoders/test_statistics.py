import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_boaw import StatisticsEncoder

ORACLES = {
    "max": np.max,
    "mean": np.mean,
    "p12.5": lambda x, axis: np.percentile(x, 12.5, axis),
    "std": np.std,
    "skew": stats.skew,
    "kurtosis": stats.kurtosis,
    "median": np.median,
    "min": np.min,
}


@pytest.mark.usefixtures("route")
def test_statistics_equal_numpy_and_scipy(clips):
    clips = [clip + np.float32(1000) for clip in clips]
    expected = [np.hstack([f(x.astype(float), axis=0) for f in ORACLES.values()]) for x in clips]
    rows = StatisticsEncoder(list(ORACLES)).fit_transform(clips)
    assert_allclose(rows, expected, rtol=1e-6, atol=1e-6)


def test_a_constant_column_has_no_spread_or_shape():
    tables = [pd.DataFrame({"pitch": [value] * 7}) for value in (0.1, 900.7)]
    encoder = StatisticsEncoder(["std", "skew", "kurtosis"]).set_output(transform="pandas")
    expected = {"std_pitch": [0, 0], "skew_pitch": [0, 0], "kurtosis_pitch": [0, 0]}
    assert encoder.fit_transform(tables).to_dict("list") == expected


@pytest.mark.parametrize("statistics", [["variance"], ["p101"], []])
def test_unknown_statistics_are_refused(clips, statistics):
    with pytest.raises(ValueError, match="statistics"):
        StatisticsEncoder(statistics).fit(clips)


def test_a_quiet_clip_beside_a_loud_one_keeps_its_spread_and_shape():
    rng = np.random.default_rng(0)
    quiet, loud = (rng.normal(size=(2, 200, 1)) * [[[0.01]], [[100]]] + [[[0]], [[1e6]]]).astype(
        "f"
    )
    names = ["std", "skew", "kurtosis"]
    expected = np.hstack([ORACLES[name](quiet.astype(float), axis=0) for name in names])
    assert_allclose(StatisticsEncoder(names).fit_transform([quiet, loud])[0], expected, rtol=1e-5)
