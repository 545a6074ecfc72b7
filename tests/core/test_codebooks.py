import numpy as np
import pytest
from sklearn.cluster import KMeans

from sklearn_boaw.core.codebooks import lloyd, spread_words

pytestmark = pytest.mark.usefixtures("route")


def naive_spread(frames, first, uniforms):
    chosen = [first]
    for uniform in uniforms:
        weights = ((frames[:, None] - frames[chosen]).astype(float) ** 2).sum(axis=2).min(axis=1)
        chosen.append(np.argmax(np.cumsum(weights / weights.sum()) > uniform))
    return chosen


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("scales", [1, 1e-20, 1e25, np.logspace(-3, 6, 7)], ids=str)
def test_spread_words_follow_the_definition(offset, scales):
    rng = np.random.default_rng(0)
    frames = ((rng.standard_t(2, size=(501, 7)) + offset) * scales).astype(np.float32)
    uniforms = rng.random(60)
    assert list(spread_words(frames, 17, uniforms)) == naive_spread(frames, 17, uniforms)


def test_spread_words_take_every_distinct_row_before_repeating_one():
    frames = np.repeat(np.eye(5), 30, axis=0)
    chosen = spread_words(frames, 0, np.random.default_rng(0).random(6))
    assert sorted(chosen[:5] // 30) == [0, 1, 2, 3, 4]
    assert list(chosen[5:]) == [149, 149]


@pytest.mark.parametrize(("max_iter", "tol"), [(3, 0), (300, 0), (300, 1e-2)])
def test_lloyd_equals_scikit_learn_from_the_same_start(max_iter, tol):
    frames = np.random.default_rng(0).normal(size=(900, 5)).astype(np.float32)
    words, _ = lloyd(frames, frames[:12], max_iter=max_iter, tol=tol)
    peer = KMeans(12, init=frames[:12], max_iter=max_iter, tol=tol).fit(frames.astype(float))
    np.testing.assert_allclose(words, peer.cluster_centers_, atol=1e-5)


def test_a_word_without_frames_stays():
    words, n_iter = lloyd(np.array([[0.0], [2.0]]), np.array([[0.0], [50.0]]), max_iter=9, tol=0)
    assert (words.tolist(), n_iter) == ([[1], [50]], 1)
