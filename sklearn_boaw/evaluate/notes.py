"""The sentences around the table: what was run on what, and how far the scores can be trusted."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator

from sklearn_boaw.evaluate.corpus import Corpus, Task
from sklearn_boaw.evaluate.report import Record
from sklearn_boaw.splits import Split

MEANINGS = {
    "CCC": "Concordance correlation: 1 is perfect, and a constant guess scores 0.",
    "UAR": "Unweighted average recall: 1 is perfect, and chance is 1 / number of classes.",
}


def say(heading: str, *lines: str) -> None:
    """Print lines beside a heading."""
    for position, line in enumerate(lines):
        print(f"{'' if position else heading:7}{line}", flush=True)


def introduce(options: Namespace, corpus: Corpus, splits: list[Split]) -> None:
    """Describe the data and the folds, before the long work."""
    source = f"in {options.labels}" if options.labels else "of synthetic speech"
    groups = f", in {len(set(corpus.groups))} groups by {corpus.group_name}"
    say(
        "Data",
        f"{len(corpus.clips)} clips {source}{groups if corpus.group_name else ''}.",
        *(line for task in corpus.tasks for line in _labels(task)),
    )
    say("Split", f"{_layout(corpus, splits)} {_separation(corpus, splits)}")
    if corpus.group_name is None:
        say("", "The scores and intervals may be too good to hold for new speakers.")
    elif options.labels and not options.group:
        say(
            "",
            "No --group was given. Without one, speakers may be shared between folds,",
            f"so the column {corpus.group_name!r} was taken.",
        )


def explain(options: Namespace, corpus: Corpus, records: list[Record]) -> None:
    """Give the table's key."""
    for metric in dict.fromkeys(record["metric"] for record in records):
        say(metric, MEANINGS[metric])
    unit = corpus.group_name or "file"
    say("*", f"The best score. The intervals come from resampling by {unit}.")
    if any(record["low"] is None for record in records):
        say("Note", f"An interval needs test clips of more than one {unit}.")
    if options.speaker_norm:
        say(
            "Note",
            "speaker_norm uses each test speaker's other clips, without their labels.",
            "Compare its scores only with others that do.",
        )
    if options.labels is None:
        say("Note", "The data are synthetic, so these scores say nothing about real speech.")
        say("Next", "boaw evaluate labels.csv --target COLUMN --group speaker")


def _labels(task: Task) -> Iterator[str]:
    if task.is_classification:  # a mistyped label shows up as a rare class
        classes = Counter(task.y[task.known[:, 0]]).most_common()
        name, size = classes[-1]
        yield f"{task.targets[0]!r} has {len(classes)} classes; the rarest is {name!r} ({size})."
    for target, count in zip(task.targets, (~task.known).sum(axis=0), strict=True):
        if count:
            yield f"Clips without a label for {target!r}, which are not scored: {count}."


def _layout(corpus: Corpus, splits: list[Split]) -> str:
    if len(splits) > 1:
        return f"{len(splits)} folds."
    train, test = map(len, splits[0])
    unused = len(corpus.clips) - train - test
    return f"{train} clips to train on, {test} to test on" + (
        f", {unused} in neither." if unused else "."
    )


def _separation(corpus: Corpus, splits: list[Split]) -> str:
    if corpus.group_name is None:
        return "No --group was given, so speakers may be shared between folds."
    groups = corpus.groups
    shared = {group for train, test in splits for group in set(groups[train]) & set(groups[test])}
    if shared:
        return f"Of the groups, {len(shared)} are shared between training and test."
    return f"No {corpus.group_name} is in both training and test."
