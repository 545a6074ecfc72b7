"""What ``boaw predict`` does."""

import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from sklearn_boaw.evaluate.corpus import check_audio
from sklearn_boaw.evaluate.labels import LabelsFile
from sklearn_boaw.evaluate.storage import load_model

AUDIO_SUFFIXES = {".flac", ".mp3", ".ogg", ".wav"}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt"}


def predict(options: Namespace) -> int:
    """Print a CSV table with a row for each clip and a column for each target."""
    model = load_model(options.model)
    if not hasattr(model, "predict"):
        raise ValueError(f"{options.model} holds a {type(model).__name__}, which cannot predict.")
    clips = pd.concat(map(_clips, options.files), ignore_index=True)
    check_audio(clips)
    table = _table(clips, model.predict(clips), getattr(model, "target_names_", None))
    table.to_csv(sys.stdout, index=False, float_format="%.6g", lineterminator="\n")
    return 0


def _table(clips: pd.DataFrame, predicted: np.ndarray, names: list[str] | None) -> pd.DataFrame:
    table = clips.filter(["file", "start", "end"])
    if predicted.ndim == 1 and np.ndim(predicted[0]):  # traces take a row for each step
        table = table.loc[table.index.repeat([len(trace) for trace in predicted])]
        table = table.assign(step=table.groupby(level=0).cumcount())
        predicted = np.concatenate(predicted)
    columns = predicted.reshape(len(table), -1).T
    if names is None:
        several = len(columns) > 1
        names = [f"prediction{i}" if several else "prediction" for i in range(len(columns))]
    return table.assign(**dict(zip(names, columns, strict=True)))


def _clips(path: Path) -> pd.DataFrame:
    if path.suffix.lower() in TABLE_SUFFIXES:
        return LabelsFile(path).clips()
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.suffix.lower() in AUDIO_SUFFIXES)
        if not files:
            raise ValueError(f"There is no WAV, FLAC, Ogg or MP3 file in {path}.")
    return pd.DataFrame({"file": map(str, files)})
