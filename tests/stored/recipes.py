"""How the saved models here were made. ``python -m tests.stored.recipes`` adds missing ones."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge

import sklearn_boaw as boaw
from sklearn_boaw.stacking.members import ScaledLinear, Screened

FOLDER = Path(__file__).parent
WAVES = np.sin(np.arange(12 * 40 * 3, dtype=float) ** 1.5).reshape(12, 40, 3)
RATINGS = np.cos(np.arange(12))
CLIPS = boaw.Segments.from_arrays(
    WAVES + RATINGS[:, None, None], speakers=np.arange(12) % 3, frame_rate=10
)
MATRIX = np.array([clip.mean(axis=0) for clip in CLIPS])
AUDIO = [(np.sin(np.arange(4800) * (0.1 + i / 50)) / 4, 16000) for i in range(4)]
SMALL = {"n_units": 4, "max_epochs": 2, "random_state": 0}


def stack(features):
    members = [
        ("linear", ScaledLinear(Ridge())),
        ("screened", Screened(boaw.DenseRegressor(**SMALL))),
    ]
    return boaw.StrengthModelStack(
        members, final_estimator=ScaledLinear(Ridge()), features=features, cv=2
    )


def through_openxbow():
    bag = boaw.KMeansBoAW(4, weighting="log_idf", norm=None, n_assignments=1, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        bag.fit(CLIPS).to_openxbow(Path(folder, "codebook"))
        return boaw.KMeansBoAW.from_openxbow(Path(folder, "codebook"), norm=1)


# For each name, how to make the fitted model, and the input that it is checked on.
RECIPES = {
    "bag": (lambda: boaw.KMeansBoAW(4, feature_groups=[1, 2], weighting="idf").fit(CLIPS), CLIPS),
    "bag_from_openxbow": (through_openxbow, CLIPS),
    "autoencoder": (lambda: boaw.AutoencoderBoAW(4, n_layers=1, **SMALL).fit(CLIPS), CLIPS),
    "fisher": (lambda: boaw.FisherVectorEncoder(2, pca=2, speaker_norm=True).fit(CLIPS), CLIPS),
    "vlad": (lambda: boaw.VLADEncoder(2).fit(CLIPS), CLIPS),
    "statistics": (lambda: boaw.StatisticsEncoder(standardize=True).fit(CLIPS), CLIPS),
    "subdictionary": (
        lambda: boaw.SubDictionaryEncoder(boaw.VLADEncoder(2)).fit(CLIPS, RATINGS),
        CLIPS,
    ),
    "dense": (lambda: boaw.DenseRegressor(**SMALL).fit(MATRIX, RATINGS), MATRIX),
    "ladder": (lambda: boaw.LadderRegressor(**SMALL).fit(MATRIX, RATINGS), MATRIX),
    "stack": (lambda: stack(boaw.StatisticsEncoder()).fit(CLIPS, np.c_[RATINGS, -RATINGS]), CLIPS),
    "continuous": (
        lambda: boaw.ContinuousRegressor(
            stack(boaw.StatisticsEncoder()), window=1, hop=0.5, postprocess=True
        ).fit(CLIPS, [clip[::5, 0] for clip in CLIPS]),
        CLIPS[:2],
    ),
    "tempo": (
        lambda: boaw.TempoAugmented(
            stack(boaw.OpenSmileExtractor("GeMAPSv01b", level="functionals"))
        ).fit(AUDIO, RATINGS[:4]),
        AUDIO,
    ),
}


def output(model, X):
    return np.vstack(list(model.predict(X) if hasattr(model, "predict") else model.transform(X)))


if __name__ == "__main__":
    for name, (make, X) in RECIPES.items():
        if not (path := FOLDER / f"{name}.pickle").exists():
            model = make()
            path.write_bytes(pickle.dumps((model, output(model, X))))
