"""Strength modelling on EmoDB: the targets, and what each part of the system adds.

Run as ``python -m benchmarks.quality.stacking [TABLE ...] [--seeds N]``.
"""

import argparse
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import sklearn_boaw as boaw
from benchmarks import corpora
from sklearn_boaw.fitting import seeded_clone
from sklearn_boaw.stacking.members import ScaledLinear, default_final

FUNCTIONALS = boaw.OpenSmileExtractor(level="functionals", cache=corpora.CACHE)
RARE = "happiness"  # the emotion that EmoDB's classifiers confuse most


class KeepInput(ClassifierMixin, BaseEstimator):
    """A final estimator that keeps its input, so that one first stage serves several rows."""

    def fit(self, X, y):
        self.X_ = X
        return self


def on_frames(encoder):
    return make_pipeline(boaw.OpenSmileExtractor(cache=corpora.CACHE), encoder)


def one_frame_a_clip(clips):
    return boaw.Segments.from_arrays(FUNCTIONALS.transform(clips)[:, None], speakers=clips.speaker)


def ridge(blocks=None):
    return ScaledLinear(corpora.classifier(), blocks=blocks)


def stack_predictions(views, train, y, test, seed, **settings):
    """Predict by each view alone, by each default member, and by several second stages."""
    stack = boaw.StrengthModelStack(
        final_estimator=KeepInput(), features=views, random_state=seed, **settings
    )
    learnt, unseen = stack.fit(train, y).final_estimator_.X_, stack.transform(test)
    widths = stack.named_estimators_.svm.blocks
    n_scores = learnt.shape[1] - sum(widths)

    def predict(model, columns=slice(None)):
        return model.fit(learnt[:, columns], y, train.speaker).predict(unseen[:, columns])

    for (name, _), width, stop in zip(views, widths, n_scores + np.cumsum(widths), strict=True):
        yield f"View: {name}", predict(default_final(), slice(stop - width, stop))
    for name, member in stack.named_estimators_.items():
        yield f"Member: {name}", member.predict(unseen[:, n_scores:])
    yield "Decisions alone", predict(default_final(), slice(n_scores))
    yield "All fused", predict(default_final().set_params(blocks=[n_scores, *widths]))
    yield "All fused, ridge on top", predict(ridge([n_scores, *widths]))


def label_free_stack(train, y, test, seed):
    views = [
        ("Fisher vectors", on_frames(boaw.FisherVectorEncoder())),
        ("bags", on_frames(boaw.KMeansBoAW(1000, feature_groups=[65, 65], max_frames=40_000))),
        ("functionals", FUNCTIONALS),
    ]
    return stack_predictions(views, train, y, test, seed)


def ablation(train, y, test, seed):
    fisher = boaw.FisherVectorEncoder(16, max_frames=30_000)
    plain = seeded_clone(on_frames(fisher), seed)
    final = default_final().fit(plain.fit_transform(train), y, train.speaker)
    yield "Plain Fisher vectors", final.predict(plain.transform(test))
    views = [
        (
            f"{strategy} dictionaries",
            on_frames(boaw.SubDictionaryEncoder(fisher, strategy=strategy)),
        )
        for strategy in ("label", "cluster", "error")
    ]
    yield from stack_predictions([*views, ("functionals", FUNCTIONALS)], train, y, test, seed, cv=3)


def speaker_norm(train, y, test, seed):
    means = boaw.StatisticsEncoder(["mean"], speaker_norm=True)
    views = make_union(
        on_frames(boaw.FisherVectorEncoder(speaker_norm=True, random_state=seed)),
        make_pipeline(FunctionTransformer(one_frame_a_clip), means),
    )
    learnt, unseen = views.fit_transform(train), views.transform(test)
    for name, columns in [
        ("Fisher vectors", slice(-means.n_features_in_)),
        ("Functionals", slice(-means.n_features_in_, None)),
        ("Both", slice(None)),
    ]:
        yield name, ridge().fit(learnt[:, columns], y, train.speaker).predict(unseen[:, columns])


def seven_emotions(seed):
    return corpora.labels("emodb")


def one_in_ten(seed):
    """Keep one clip of the rare emotion, drawn at random, for every nine of the others."""
    table = corpora.labels("emodb")
    rest = table[table.emotion != RARE].assign(emotion="other")
    rare = table[table.emotion == RARE].sample(len(rest) // 9, random_state=seed)
    return pd.concat([rest, rare]).sort_index()


def pooled_uar(system, task, seed):
    table, predicted = task(seed), {}
    clips, y = table[["file", "speaker"]], table.emotion.to_numpy(str)
    for train, test in corpora.folds(table).split():
        for name, values in system(clips.iloc[train], y[train], clips.iloc[test], seed):
            predicted.setdefault(name, np.empty_like(y))[test] = values
    scores = {name: balanced_accuracy_score(y, values) for name, values in predicted.items()}
    print(f"seed {seed}: {scores}", file=sys.stderr)
    return scores


TABLES = {
    "stack": partial(pooled_uar, label_free_stack, seven_emotions),
    "speaker_norm": partial(pooled_uar, speaker_norm, seven_emotions),
    "ablation": partial(pooled_uar, ablation, seven_emotions),
    "one_in_ten": partial(pooled_uar, ablation, one_in_ten),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=", ".join(TABLES))
    parser.add_argument("--seeds", type=int, default=len(corpora.SEEDS))
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Parts .* have too few frames")
    for name in arguments.tables:
        scores = pd.DataFrame(map(TABLES[name], range(arguments.seeds)))
        print(f"\n| {name} | UAR |\n| --- | --- |")
        for row, values in scores.items():
            print(f"| {row} | {values.mean():.3f} ± {values.std(ddof=0):.3f} |", flush=True)


if __name__ == "__main__":
    main()
