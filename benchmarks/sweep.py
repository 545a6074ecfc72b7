"""Time and working memory of the encoders at extreme shapes: ``python -m benchmarks.sweep [WORD]``.

The frames are synthetic. Working memory is NumPy's peak during the call, less the output.
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import sklearn_boaw as boaw
from benchmarks.limit import peak_flop_rate
from benchmarks.speed.bags import faiss_bags
from benchmarks.timing import best_time
from sklearn_boaw.core.kernels import worth_loading

RNG = np.random.default_rng(0)


def frames(count, columns):
    """Draw frames around 300 centres."""
    noise = RNG.standard_normal((count, columns), np.float32)
    return noise + RNG.standard_normal((300, columns), np.float32)[RNG.integers(300, size=count)]


def clips(count, length, columns):
    return list(frames(count * length, columns).reshape(count, length, columns))


def bag_case(count, length, columns, n_words, n_assignments):
    X, words = clips(count, length, columns), frames(n_words, columns)
    raw = {"standardize": False, "weighting": None, "norm": None}
    encoder = boaw.KMeansBoAW(codebook=words, n_assignments=n_assignments, **raw).fit(X[:1])
    stacked = np.concatenate(X)
    return {
        "call": lambda: encoder.transform(X),
        "peer": lambda: faiss_bags(stacked, [length] * count, words, n_assignments),
        "flop": 2 * stacked.size * n_words,
    }


def bag_cases():
    for shape in [
        (1, 300, 130, 4000, 20),
        (100_000, 5, 25, 500, 1),
        (1, 1_080_000, 130, 500, 5),
        (1000, 300, 13, 4, 1),
        (100, 300, 13, 32768, 1),
        (30, 300, 130, 32768, 100),
        (100, 300, 130, 2000, 500),
        (100, 150, 768, 1000, 5),
        (100, 30, 6373, 500, 1),
    ]:
        name = "Bags of {:,} x {:,} x {:,}, {:,} words, {} assigned".format(*shape)
        yield name, lambda shape=shape: bag_case(*shape)


def encoder_cases():
    encoders = [
        boaw.KMeansBoAW(500),
        boaw.AutoencoderBoAW(500, max_epochs=1),
        boaw.FisherVectorEncoder(16),
        boaw.VLADEncoder(16),
        boaw.StatisticsEncoder(),
    ]
    inputs = {
        "one clip of 300 x 130": lambda: clips(1, 300, 130),
        "100,000 clips of 5 x 13": lambda: clips(100_000, 5, 13),
        "three hours x 130": lambda: clips(1, 1_080_000, 130),
        "200 clips of 150 x 768": lambda: clips(200, 150, 768),
        "2,000 DataFrames of 100 x 25": lambda: list(map(pd.DataFrame, clips(2000, 100, 25))),
        "30,000 windows, 99% overlap, x 25": lambda: boaw.Segments.from_arrays(
            clips(4, 30_000, 25), frame_rate=100
        ).windows(4, 0.04),
    }

    def case(encoder, make):
        X = make()
        encoder.fit(clips(10, 300, X[0].shape[1]))
        return {"call": lambda: encoder.transform(X)}

    for label, make in inputs.items():
        for encoder in encoders:
            yield f"`{encoder}`, {label}", lambda e=encoder, make=make: case(e, make)


def size_cases(scratch):
    def case(n_frames):
        block = frames(140_000, 130)
        mapped = np.lib.format.open_memmap(scratch / "frames.npy", "w+", "f", (n_frames, 130))
        mapped.reshape(-1, *block.shape)[:] = block
        X = boaw.Segments.from_lengths(mapped, [1000] * (n_frames // 1000))
        encoder = boaw.KMeansBoAW(2000, n_assignments=10, random_state=0)
        return {"call": lambda: encoder.fit_transform(X), "repeats": 1}

    for n_frames in (1_400_000, 14_000_000):
        name = f"Fit and encode {n_frames:,} x 130 memory-mapped frames, 2,000 words, 10 assigned"
        yield name, lambda n_frames=n_frames: case(n_frames)


def search_cases():
    def case(n_jobs):
        X, y = boaw.Segments.from_arrays(clips(400, 300, 130)), RNG.normal(size=400)
        model = make_pipeline(boaw.KMeansBoAW(), Ridge())
        search = GridSearchCV(
            model, {"kmeansboaw__n_words": [250, 1000]}, n_jobs=n_jobs, refit=False
        )
        return {"call": lambda: search.fit(X, y), "repeats": 2}

    for n_jobs in (1, 2):
        yield f"Search, 2 x 5, `n_jobs={n_jobs}`", lambda n_jobs=n_jobs: case(n_jobs)


def measure(limit, call, peer=None, flop=None, repeats=3):
    seconds, _ = best_time(call, repeats)
    tracemalloc.start()
    output = getattr(call(), "nbytes", 0)
    working = tracemalloc.get_traced_memory()[1] - output
    tracemalloc.stop()
    ratio = f"{best_time(peer, 2)[0] / seconds:.1f}x" if peer else ""
    share = f"{flop / seconds / limit:.0%}" if flop else ""
    return f"{seconds:.3g} s | {working / 1e6:.0f} MB | {ratio} | {share}"


def main(wanted=""):
    limit = peak_flop_rate()
    worth_loading(1)  # as in any process that has done a second's work
    print("| Work | Time | Working memory | Against faiss | Share of limit |")
    print("| --- | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as scratch:
        for name, make in (
            *bag_cases(),
            *encoder_cases(),
            *size_cases(Path(scratch)),
            *search_cases(),
        ):
            if wanted in name:
                print(f"| {name} | {measure(limit, **make())} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
