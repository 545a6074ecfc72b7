"""From raw bags to final ones, in openXBOW's order."""

import numpy as np

from sklearn_boaw.core.weighting import (
    divide_rows,
    inverse_document_frequency,
    log_weight,
    row_sizes,
)
from sklearn_boaw.openxbow.messages import Refusal
from sklearn_boaw.openxbow.model import Model
from sklearn_boaw.openxbow.reals import TINY, in_blocks


def learn_idf(counts: np.ndarray) -> np.ndarray:
    """Weigh each word by how few of the raw bags hold it."""
    holding = sum(in_blocks(lambda rows: (counts[rows] > TINY).sum(axis=0), *counts.shape))
    return inverse_document_frequency(np.asarray(holding), len(counts))


def weigh(bags: np.ndarray, model: Model, norm: int, n_frames: np.ndarray) -> None:
    """Apply ``-log``, ``-idf`` and ``-norm`` in place."""

    def weigh_block(rows: slice) -> bool:
        block = bags[rows]
        if model.log:
            block[:] = log_weight(block.astype(np.float64))
        if model.idf is not None:
            block *= model.idf
        if norm:
            sizes = n_frames[rows] if norm == 1 else row_sizes(block, "l1" if norm == 2 else "l2")
            block[:] = divide_rows(block * block.shape[1], sizes)
        return bool(np.isfinite(block).all())

    if not all(in_blocks(weigh_block, *bags.shape)):
        raise Refusal("The codebook's idf factors make some bags infinite or NaN.")
