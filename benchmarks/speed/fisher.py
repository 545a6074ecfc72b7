"""Fisher vectors and mixtures on EmoDB's frames. VLFeat is Debian's ``libvlfeat1``."""

import ctypes
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from skimage.feature import fisher_vector
from sklearn.mixture import GaussianMixture

from benchmarks.corpora import standardized_clips
from benchmarks.timing import Row, best_time
from sklearn_boaw import FisherVectorEncoder
from sklearn_boaw.core.threads import thread_count

SIZE, ITERATIONS = 64, 10
VL_FLOAT, VL_IMPROVED = 1, 3


def as_sklearn(encoder, dtype=np.float64):
    mixture = GaussianMixture(len(encoder.weights_), covariance_type="diag")
    mixture.weights_, mixture.means_, mixture.covariances_ = (
        part.astype(dtype) for part in (encoder.weights_, encoder.means_, encoder.covariances_)
    )
    mixture.precisions_cholesky_ = mixture.covariances_**-0.5
    return mixture


def vlfeat_encoder(encoder):
    encode = ctypes.CDLL("libvl.so.1").vl_fisher_encode
    array, size = np.ctypeslib.ndpointer(np.float32, flags="C"), ctypes.c_size_t
    encode.argtypes = [
        array,
        ctypes.c_int,
        array,
        size,
        size,
        array,
        array,
        array,
        size,
        ctypes.c_int,
    ]
    model = as_sklearn(encoder, np.float32)
    mixture = model.means_, *model.means_.shape[::-1], model.covariances_, model.weights_

    def one(clip):
        vector = np.empty(2 * model.means_.size, np.float32)
        encode(vector, VL_FLOAT, *mixture, clip, len(clip), VL_IMPROVED)
        return vector

    return one


def best_loop(function, clips):
    """Time a peer's loop over the clips, plainly and on threads."""
    with ThreadPoolExecutor(thread_count()) as pool:
        runs = [best_time(lambda m=m: list(m(function, clips)), 3) for m in (map, pool.map)]
    return min(seconds for seconds, _ in runs), np.array(runs[0][1])


def rows():
    clips = standardized_clips(100_000, 65)
    frames = np.concatenate(clips)
    flop = 4 * frames.size * SIZE  # two multiply-adds for each frame, column and component
    work = f"{len(frames):,} x 65, {SIZE} components"

    encoder = FisherVectorEncoder(
        SIZE, standardize=False, max_frames=None, max_iter=ITERATIONS, tol=0, random_state=0
    ).set_params(variance_floor=1e-3)  # with less, scikit-learn fails in float32, its faster type
    rival = GaussianMixture(
        SIZE,
        covariance_type="diag",
        max_iter=ITERATIONS,
        tol=0,
        reg_covar=encoder.variance_floor,
        init_params="random_from_data",  # its quickest start
        random_state=0,
    )
    ours, _ = best_time(lambda: encoder.fit(clips), 3)
    with warnings.catch_warnings(action="ignore"):
        peer, _ = best_time(lambda: rival.fit(frames), 2)
    gain = as_sklearn(encoder).score(frames) - rival.score(frames)
    assert gain > 0
    note = f"log-likelihood {gain:+.2f} a frame"
    work_done = f"Mixture, {work}, {ITERATIONS} iterations"
    yield Row(work_done, "scikit-learn", peer, ours, 4, flop * ITERATIONS, note)

    ours, vectors = best_time(lambda: encoder.transform(clips), 9)
    peer, expected = best_loop(vlfeat_encoder(encoder), clips)
    assert abs(vectors - expected).max() < 2e-3  # VLFeat drops posteriors under 1e-6
    yield Row(f"Fisher vectors, {work}", "VLFeat", peer, ours, 4, flop)

    model = as_sklearn(encoder, np.float32)
    peer, expected = best_loop(lambda clip: fisher_vector(clip, model, improved=True), clips)
    expected = expected[:, SIZE:] * np.repeat([1, -1], SIZE * 65)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert (vectors * expected).sum(axis=1).min() > 0.999
    yield Row(f"Fisher vectors, {work}", "scikit-image", peer, ours, 4, flop)
