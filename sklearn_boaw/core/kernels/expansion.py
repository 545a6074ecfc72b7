"""The squared distance as ``|x|² + score``, where a word's score is ``|w|² - 2 x·w``."""

import numpy as np

from sklearn_boaw.core.kernels.compiling import routine

EPSILON = float(np.finfo(np.float32).eps)
TINY, HUGE = 1e-30, 1e36  # squares outside this range are not safe in float32


class Expansion:
    """Centred words as the slopes and biases of their scores, padded to a multiple of six."""

    def __init__(self, words: np.ndarray) -> None:
        self.words, size = words, len(words)
        self.slopes = np.zeros((size + -size % 6, words.shape[1]), np.float32)
        self.biases = np.full(len(self.slopes), np.inf, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            self.centre = words.mean(axis=0)  # small norms lose fewer digits in the expansion
            centred = np.subtract(words, self.centre, out=self.slopes[:size])
            self.biases[:size] = np.einsum("ij,ij->i", centred, centred)
            self.slopes *= -2
        # Added to each frame's squared norm: if the scores could overflow, none is trusted.
        self.least_norm = 0.0 if self.biases[:size].max() < HUGE else np.inf


@routine
def score_error(norm: float, score: float, columns: int) -> float:
    """Bound the error in the difference of two scores near `score`, for a frame of that `norm`."""
    return (columns + 8) * EPSILON * (5 * norm + 3 * abs(norm + score)) + TINY
