"""Which samples an inner split has to keep together."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sklearn_boaw.core.segments import Segments


def inner_groups(X: Any, groups: ArrayLike | None = None) -> np.ndarray | None:
    """Return `groups` if given, else the speakers that X carries, else its recordings, else None.

    A search hands `groups` to its estimator only when metadata routing is on, so the splits made
    inside ``fit`` rely on what travels with the samples: the attributes of `Segments`, or the
    ``speaker`` and ``file`` columns of a table.
    """
    if groups is not None:
        return np.asarray(groups)
    if isinstance(X, Segments):
        return X.recordings if X.speakers is None else X.speakers
    columns = {str(column).strip().lower(): column for column in getattr(X, "columns", ())}
    for name in ("speaker", "file"):
        if name in columns:
            return np.asarray(X[columns[name]]).astype(str)
    return None
