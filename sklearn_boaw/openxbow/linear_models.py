"""Scoring bags with a LIBLINEAR model."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sklearn_boaw.openxbow.codebook_files import LineReader
from sklearn_boaw.openxbow.messages import Refusal, advise, shown
from sklearn_boaw.openxbow.reals import format_real, row_blocks, to_bytes

_HEADER = ("solver_type", "nr_class", "label", "nr_feature", "bias")


@dataclass
class LinearModel:
    """A logistic regression. With two classes, it has one column of weights."""

    name: str
    labels: list[int]
    weights: np.ndarray
    intercepts: np.ndarray

    def probabilities(self, bags: np.ndarray) -> np.ndarray:
        """Give each bag a probability for each of `labels`."""
        scores = bags[:, : len(self.weights)] @ self.weights + self.intercepts
        logs = -np.logaddexp(0, -scores)
        if len(self.labels) == 2:
            return np.hstack([np.exp(logs), -np.expm1(logs)])
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        return shares / shares.sum(axis=1, keepdims=True)


def read_linear_model(path: str) -> LinearModel:
    """Load a model in LIBLINEAR's text format."""
    reader = LineReader(path)
    header: dict[str, Any] = {}
    for line in reader:
        keyword, *values = line.split() or [""]
        if keyword == "w":
            break
        if keyword == "solver_type" and values != ["L2R_LR_DUAL"]:
            raise reader.refusal(f"the solver must be L2R_LR_DUAL, not {shown(' '.join(values))}")
        if keyword in ("nr_class", "nr_feature"):
            header[keyword] = [reader.integer(" ".join(values), 1)]
        elif keyword == "label":
            header[keyword] = [reader.integer(value, -(2**31)) for value in values]
        elif keyword in _HEADER:
            header[keyword] = [reader.real(" ".join(values))] if keyword == "bias" else []
    if missing := [keyword for keyword in _HEADER if keyword not in header]:
        raise Refusal(f"{path} is not a LIBLINEAR model: it has no {missing[0]} line.")
    (n_classes,), labels, (n_features,), (bias,) = (header[key] for key in _HEADER[1:])
    if len(labels) != n_classes or len(set(labels)) != n_classes:
        raise Refusal(f"{path} should have {n_classes} different labels.")
    width = 1 if n_classes == 2 else n_classes
    rows = reader.matrix(n_features + (bias >= 0), width, None).astype(np.float64)
    if not np.isfinite(rows).all():
        raise Refusal(f"{path} has weights that are not finite.")
    return LinearModel(Path(path).stem, labels, rows[:n_features], rows[-1] * max(bias, 0))


def prediction_text(model: LinearModel, bags: np.ndarray) -> Iterator[bytes]:
    """Yield a block for each bag, in openXBOW's layout, which is not quite JSON."""
    counts = f"The linear model has {len(model.weights)} features, but bags have {bags.shape[1]}"
    if len(model.weights) > bags.shape[1]:
        raise Refusal(f"{counts}.")
    if len(model.weights) < bags.shape[1]:
        advise(f"{counts}; the rest are ignored.")
    name = json.dumps(model.name, ensure_ascii=False)
    for rows in row_blocks(*bags.shape):
        shares = model.probabilities(bags[rows]).astype(np.float32)
        for index, row in enumerate(shares, start=rows.start):
            classes = sorted(zip(model.labels, row, strict=True))
            entries = [
                f'"Index": "{index}"',
                f'"Feature": {name}',
                *(f'"Class{label}prob": {format_real(share)}' for label, share in classes),
                f'"Prediction": {model.labels[row.argmax()]}',
            ]
            yield to_bytes(["{", *(f"    {entry}," for entry in entries), "}"])
