"""Removing what each speaker's rows have in common."""

import numpy as np

from sklearn_boaw.core.segments import Segments


def require_speakers(segments: Segments) -> np.ndarray:
    """Return the speaker of each sample, or say how to supply them."""
    speakers = segments.speakers
    if speakers is None:
        raise ValueError(
            "speaker_norm needs each sample's speaker. Give the extractor a table with a 'speaker' "
            "column, or use Segments.from_arrays(arrays, speakers=...)."
        )
    missing = np.isin(speakers.astype(str), ["", "None", "nan", "<NA>"])
    if missing.any():
        raise ValueError(f"speaker_norm needs a speaker for sample {missing.argmax()}.")
    return speakers


def centre_speakers(vectors: np.ndarray, segments: Segments, fallback: np.ndarray) -> None:
    """Subtract each speaker's mean row, in place. Empty samples take no part.

    A speaker whose rows are all the same, as with a lone clip, would be left with zeros. Then
    `fallback`, the mean of the training rows, stands in for that speaker's mean.
    """
    samples = np.flatnonzero(segments.lengths)
    _, speakers, counts = np.unique(
        require_speakers(segments)[samples].astype(str), return_inverse=True, return_counts=True
    )
    for rows in np.split(samples[speakers.argsort(kind="stable")], counts.cumsum()[:-1]):
        own = vectors[rows]
        varied = (own != own[:1]).any()
        vectors[rows] = own - (own.mean(axis=0, dtype=np.float64) if varied else fallback)
