"""Small instances of every estimator that takes arrays. New ones join here."""

from sklearn_boaw import (
    DenseRegressor,
    FisherVectorEncoder,
    KMeansBoAW,
    LadderRegressor,
    StatisticsEncoder,
    VLADEncoder,
)

ENCODERS = [
    KMeansBoAW(4, random_state=0),
    KMeansBoAW(9, n_assignments=2, sigma=2.0, weighting="log_idf", norm="length", random_state=0),
    FisherVectorEncoder(3, random_state=0),
    FisherVectorEncoder(2, pca=1, weight_gradients=True, random_state=0),
    VLADEncoder(3, random_state=0),
    StatisticsEncoder(("mean", "std", "p90"), standardize=True),
]
PREDICTORS = [
    DenseRegressor(n_units=16, max_epochs=8, learning_rate=0.03, dropout=0.1),
    LadderRegressor(n_units=16, max_epochs=8, learning_rate=0.03),
]
