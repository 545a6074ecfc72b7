"""Everything but the encoders, at a usual size and ten times it: ``python -m benchmarks.growth``.

The data are synthetic. Memory is NumPy's peak during the call, so it leaves out torch's tensors.
"""

import tracemalloc

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import sklearn_boaw as boaw
from benchmarks.sweep import RNG, clips, frames
from benchmarks.timing import best_time
from sklearn_boaw.core.kernels import worth_loading


def noise(count, seconds):
    return [(RNG.uniform(-0.1, 0.1, int(16000 * seconds)), 16000) for _ in range(count)]


def extraction(X):
    return lambda: boaw.OpenSmileExtractor(cache=False).transform(X)


def fit_and_predict(model, X, y):
    return lambda: model.fit(X, y).predict(X)


def rated(count, columns):
    X = frames(count, columns)
    return X, X[:, :9].sum(axis=1)


def stack(scale):
    X, y = rated(200 * scale, 6373)
    return fit_and_predict(boaw.StrengthModelStack(random_state=0), X, y > 0)


def continuous(scale):
    X = boaw.Segments.from_arrays(clips(2 * scale, 30_000, 25), frame_rate=100)
    model = boaw.ContinuousRegressor(make_pipeline(boaw.KMeansBoAW(500), Ridge()))
    return fit_and_predict(model, X, [clip[::10, 0] for clip in X])


def subdictionaries(scale):
    X, encoder = clips(100 * scale, 300, 130), boaw.SubDictionaryEncoder()
    return lambda: encoder.fit_transform(X, np.arange(len(X)) % 2)


def scoring(function, count, *extra):
    y, predicted = RNG.normal(size=(2, count))
    return lambda: function(y, predicted, *extra)


CASES = {
    "`OpenSmileExtractor`, one recording of 30 s": lambda n: extraction(noise(1, 30 * n)),
    "`OpenSmileExtractor`, 50 clips of 0.1 s": lambda n: extraction(noise(50 * n, 0.1)),
    "`SubDictionaryEncoder`, 100 clips of 300 x 130": subdictionaries,
    "`StrengthModelStack`, 200 x 6,373": stack,
    "`ContinuousRegressor`, 2 recordings of 5 minutes": continuous,
    "`DenseRegressor`, 5 epochs, 500 x 6,373": lambda n: fit_and_predict(
        boaw.DenseRegressor(max_epochs=5), *rated(500 * n, 6373)
    ),
    "`LadderRegressor`, 2 epochs, 500 x 6,373": lambda n: fit_and_predict(
        boaw.LadderRegressor(max_epochs=2), *rated(500 * n, 6373)
    ),
    "`ccc_score`, 100,000 pairs": lambda n: scoring(boaw.ccc_score, 100_000 * n),
    "`bootstrap_interval`, 2,000 clips": lambda n: scoring(
        boaw.bootstrap_interval, 2000 * n, np.arange(2000 * n) // 20
    ),
}


def measure(call):
    seconds, _ = best_time(call, 1)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.2g} s, {peak / 1e6:.0f} MB"


def main():
    worth_loading(1)
    print("| Work | That size | Ten times it |\n| --- | ---: | ---: |")
    for name, make in CASES.items():
        make(1)()
        print(f"| {name} | {measure(make(1))} | {measure(make(10))} |", flush=True)


if __name__ == "__main__":
    main()
