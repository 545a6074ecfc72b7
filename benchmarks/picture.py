"""Draw docs/images/comparison.png from the comparison of methods."""

from pathlib import Path

from benchmarks.quality.comparison import results
from sklearn_boaw import ComparisonDisplay

METHODS = {
    "ComParE functionals + ridge": "6,373 functionals (baseline)",
    "ComParE kmeans + ridge": "Bag of audio words",
    "ComParE fisher + ridge": "Fisher vectors",
    "ComParE subdictionary + ridge": "Sub-dictionaries",
    "ComParE fisher + stack": "Stack on Fisher vectors",
    "pretrained mean + ridge": "Mean of pretrained frames",
}
PANELS = {
    ("emodb", "emotion"): "EmoDB emotion",
    ("emotale", "arousal"): "EmoTale arousal",
    ("emotale", "valence"): "EmoTale valence",
}

if __name__ == "__main__":
    rows = results().set_index(["corpus", "target", "model"])
    records = [
        {**rows.loc[(*panel, model)], "model": name, "target": title}
        for panel, title in PANELS.items()
        for model, name in METHODS.items()
    ]
    figure = ComparisonDisplay(records).plot().figure_
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "comparison.png", dpi=130)
