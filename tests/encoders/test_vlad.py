import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from sklearn_boaw import VLADEncoder


@pytest.mark.usefixtures("route")
@pytest.mark.parametrize("word_norm", [False, True])
def test_vectors_are_mean_residuals(clips, word_norm):
    encoder = VLADEncoder(5, standardize=False, word_norm=word_norm, power=None, norm=None)
    for clip, row in zip(
        clips, encoder.set_params(random_state=0).fit_transform(clips), strict=True
    ):
        words = encoder.codebook_
        nearest = cdist(clip, words).argmin(axis=1)
        blocks = np.array([(clip[nearest == k] - words[k]).sum(axis=0) for k in range(5)])
        expected = normalize(blocks) if word_norm else blocks / len(clip)
        np.testing.assert_allclose(row, expected.ravel(), atol=1e-4)
