"""Sampled, k-means and autoencoder codebooks of equal size, under the same ridge search.

Give another number of words as an argument; the default is 1,000.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score

from benchmarks.corpora import ATTRIBUTES, SEEDS, classifier, features, folder, labels, regressor
from sklearn_boaw import AutoencoderBoAW, KMeansBoAW, ccc_score, labelled_windows

ENCODERS = {
    "sampled": KMeansBoAW(codebook="random"),
    "k-means": KMeansBoAW(),
    "autoencoder": AutoencoderBoAW(),
}
TRACES = ["arousal", "valence"]
PENALTIES = (0.01, 0.1, 1, 10, 100)


def each_ccc(truth, predicted):
    return list(ccc_score(truth, predicted, multioutput="raw_values"))


def predict_folds(encoder, corpus, heads):
    """Return each head's truth and pooled predictions; a fold's encoder serves all the heads."""
    X, table = features(corpus), labels(corpus)
    pairs = [([], []) for _ in heads]
    for fold in table.fold.unique():
        test = (table.fold == fold).to_numpy()
        bags = clone(encoder).fit(X[~test]).transform(X).astype(np.float64)
        for (truth, predicted), (head, columns) in zip(pairs, heads, strict=True):
            y = table[columns].to_numpy()
            truth.extend(y[test])
            predicted.extend(head.fit(bags[~test], y[~test]).predict(bags[test]))
    return [(np.array(truth), np.array(predicted)) for truth, predicted in pairs]


def emotion(encoder):
    classes = (classifier(), "emotion")
    (emodb,) = predict_folds(encoder, "emodb", [classes])
    emotale, ratings = predict_folds(encoder, "emotale", [classes, (regressor(), ATTRIBUTES)])
    recalls, cccs = [balanced_accuracy_score(*p) for p in (emodb, emotale)], each_ccc(*ratings)
    names = ["EmoDB UAR", "EmoTale UAR", *(f"EmoTale {name}" for name in ATTRIBUTES), "Average"]
    return dict(zip(names, [*recalls, *cccs, np.mean([*recalls, np.mean(cccs)])], strict=True))


def predict_penalties(bags, y, train, test):
    """Return predictions of shape (penalty, window, target) from one Gram matrix."""
    ridge = Ridge(np.repeat(PENALTIES, y.shape[1]))
    predicted = ridge.fit(bags[train], np.tile(y[train], len(PENALTIES))).predict(bags[test])
    return np.stack(np.hsplit(predicted, len(PENALTIES)))


def music(encoder):
    """Train on folds 0 to 2, choosing each target's penalty by holding those out in turn."""
    table = labels("vgmidi")
    rated = pd.read_csv(folder("vgmidi") / "traces.csv").groupby("file")
    traces = {str(folder("vgmidi") / file): rows[TRACES].to_numpy() for file, rows in rated}
    X = features("vgmidi", feature_set="eGeMAPSv02")
    windows, y, files = labelled_windows(X, table.file.map(traces), window=6.0, hop=0.5)
    fold = table.set_index("file").fold[files].to_numpy()
    train = fold < 3
    bags = clone(encoder).fit(windows[train]).transform(windows)

    inner = np.empty((len(PENALTIES), *y.shape))
    for held_out in (fold == number for number in range(3)):
        inner[:, held_out] = predict_penalties(bags, y, train & ~held_out, held_out)
    chosen = np.argmax([each_ccc(y[train], predicted[train]) for predicted in inner], axis=0)
    scores = np.array([each_ccc(y[~train], p) for p in predict_penalties(bags, y, train, ~train)])
    best = scores[1:4].max(axis=0)  # openXBOW's figures are the best of three on the test folds
    names = [f"VGMIDI {name}{how}" for how in ("", ", best of three") for name in TRACES]
    return dict(zip(names, [*scores[chosen, [0, 1]], *best], strict=True))


def print_table(task, n_words):
    for row, (name, encoder) in enumerate(ENCODERS.items()):
        seeded = (clone(encoder).set_params(n_words=n_words, random_state=seed) for seed in SEEDS)
        runs = pd.DataFrame(map(task, seeded))
        if row == 0:
            print("\n| Codebook |", " | ".join(runs), "|\n" + "| --- " * (1 + runs.shape[1]) + "|")
        cells = (f"{runs[column].mean():.3f} ± {runs[column].std():.3f}" for column in runs)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    for task in (emotion, music):
        print_table(task, int(sys.argv[1]) if sys.argv[1:] else 1000)
