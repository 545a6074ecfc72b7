"""Models that earlier versions saved still open and give what they gave then."""

import pickle

import joblib
import pytest
from numpy.testing import assert_allclose

from sklearn_boaw import load_model, save_model
from tests.stored.recipes import FOLDER, RECIPES, output


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_stored_model_gives_its_output_in_every_format(name, tmp_path):
    stored, expected = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    joblib.dump(stored, tmp_path / "model.joblib")
    save_model(stored, tmp_path / "model.skops")
    for model in (
        stored,
        joblib.load(tmp_path / "model.joblib"),
        load_model(tmp_path / "model.skops"),
    ):
        assert_allclose(output(model, RECIPES[name][1]), expected, rtol=1e-3, atol=1e-4)
