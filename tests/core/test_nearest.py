import numpy as np
import pytest

from sklearn_boaw.core.nearest import Codebook

pytestmark = pytest.mark.usefixtures("route")

KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "far from the origin": lambda rng, shape: 1e4 + rng.normal(size=shape),
    "unscaled": lambda rng, shape: rng.normal(size=shape) * np.logspace(-4, 7, shape[1]),
    "two tight clusters": lambda rng, shape: (
        rng.choice([-1e3, 1e3], (shape[0], 1)) + rng.normal(size=shape) / 100
    ),
    "many ties": lambda rng, shape: rng.integers(3, size=shape),
    "constant": lambda rng, shape: np.ones(shape),
    "squares overflow": lambda rng, shape: rng.normal(size=shape) * 1e25,
    "squares underflow": lambda rng, shape: rng.normal(size=shape) * 1e-25,
    "heavy tails": lambda rng, shape: rng.standard_cauchy(size=shape) ** 3,
}


def direct(frames, words):
    return ((frames[:, None].astype(float) - words.astype(float)) ** 2).sum(axis=2)


@pytest.mark.parametrize("kind", KINDS)
def test_words_are_those_of_direct_float64_differences(kind, monkeypatch):
    monkeypatch.setattr("sklearn_boaw.core.nearest._MANY_FRAMES", 20)
    rng = np.random.default_rng(0)
    for size in (1, 2, 15, 17, 63, 64, 65, 200, 700):
        columns, n_frames = rng.choice([1, 3, 25, 65, 170]), rng.choice([1, 23, 64, 131])
        values = KINDS[kind](rng, (n_frames + size, columns)).astype(np.float32)
        frames, words = values[:n_frames], values[n_frames:]
        squares, codebook = direct(frames, words), Codebook(words)
        expected = squares.argsort(axis=1, kind="stable")
        for count in {1, min(size, 10), (size + 1) // 2, size}:
            found = codebook.ranked(frames, count)
            if kind in ("many ties", "constant"):
                np.testing.assert_array_equal(found, expected[:, :count])
            assert (np.diff(np.sort(found)) > 0).all()
            measured = np.take_along_axis(squares, found, axis=1)
            np.testing.assert_allclose(measured, np.sort(squares)[:, :count], rtol=1e-12)


@pytest.mark.parametrize("gap", [1e-3, 1e-4, 1e-5, 1e-6])
def test_frames_close_to_a_border_fall_on_the_right_side(gap):
    rng = np.random.default_rng(0)
    words = rng.normal(size=(30, 25)).astype(np.float32)
    shares = 0.5 + gap * rng.normal(size=(2000, 1))
    one, other = words[rng.integers(30, size=(2, 2000))]
    frames = (shares * one + (1 - shares) * other).astype(np.float32)
    expected = direct(frames, words).argmin(axis=1)
    np.testing.assert_array_equal(Codebook(words).nearest(frames, 1).ravel(), expected)


def test_a_repeated_word_loses_to_its_first_copy():
    words = np.random.default_rng(0).normal(size=(100, 9)).astype(np.float32)
    found = Codebook(np.vstack([words, words])).nearest(words, 1)
    np.testing.assert_array_equal(found.ravel(), np.arange(100))


def test_any_layout_and_type_of_frames_gives_the_same_words():
    frames = np.random.default_rng(0).integers(-99, 99, size=(50, 8))
    codebook = Codebook(frames[:20, ::2])
    frames.flags.writeable = False
    expected = direct(frames[:, ::2], frames[:20, ::2]).argmin(axis=1)
    for form in (frames[:, ::2], np.asfortranarray(frames[:, ::2], dtype=">f8")):
        np.testing.assert_array_equal(codebook.nearest(form, 1).ravel(), expected)
    assert codebook.nearest(np.empty((0, 4)), 3).shape == (0, 3)


def test_requests_that_do_not_fit_are_refused():
    codebook = Codebook(np.eye(3))
    with pytest.raises(ValueError, match="4 of 3 words"):
        codebook.nearest(np.eye(3), 4)
    with pytest.raises(ValueError, match="do not suit"):
        codebook.nearest(np.eye(4), 1)
    with pytest.raises(ValueError, match="word numbers"):
        codebook.squared_distances(np.eye(3), np.full((3, 1), 3))
    with pytest.raises(ValueError, match="finite"):
        Codebook([[np.nan]])
