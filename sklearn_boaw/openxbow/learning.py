"""Learning the dictionary and the numeric codebooks that the flags ask for."""

import math
from dataclasses import dataclass

import numpy as np

from sklearn_boaw.core.spans import span_rows
from sklearn_boaw.core.threads import thread_map
from sklearn_boaw.openxbow import words as choose
from sklearn_boaw.openxbow.bags import Bags
from sklearn_boaw.openxbow.counting import check_size, group_values, select_runs
from sklearn_boaw.openxbow.flags import Options, for_group
from sklearn_boaw.openxbow.frames import Frames
from sklearn_boaw.openxbow.labels import Labels, is_nominal
from sklearn_boaw.openxbow.messages import Refusal
from sklearn_boaw.openxbow.mixtures import learn_mixture
from sklearn_boaw.openxbow.model import MAX_WORDS, Dictionary, Model, NumericCodebook
from sklearn_boaw.openxbow.ngrams import check_runs
from sklearn_boaw.openxbow.roles import Roles
from sklearn_boaw.openxbow.text import learn_dictionary

MAX_CODEBOOK_VALUES = 1 << 28


@dataclass(frozen=True)
class Plan:
    """What the flags ask for one numeric group."""

    method: str
    size: int
    magnitude: float
    n_train: int
    reduce: float | None
    assignments: int
    gaussian: float
    off: float
    gmm: int
    ngrams: dict[int, int]  # how many to keep of each order


def plan_groups(options: Options, roles: Roles) -> list[Plan]:
    """Plan each group, so that a request that cannot work is refused before the input is read."""
    return [_plan(options, group, len(columns)) for group, columns in enumerate(roles.groups)]


def _plan(options: Options, group: int, width: int) -> Plan:
    method = for_group(options.methods, group)
    if method == "generic" and 2**width > MAX_WORDS:
        raise Refusal(
            f"-c generic makes 2^{width} words of {width} columns. "
            f"The limit is {MAX_WORDS:,} words, or {MAX_WORDS.bit_length() - 1} columns."
        )
    orders = enumerate((options.unigrams, options.bigrams, options.trigrams), start=1)
    plan = Plan(
        method,
        size=2**width if method == "generic" else for_group(options.sizes, group),
        magnitude=for_group(options.magnitudes, group),
        n_train=for_group(options.n_train, group),
        reduce=for_group(options.reduce, group) if options.reduce else None,
        assignments=for_group(options.assignments, group),
        gaussian=for_group(options.gaussian, group),
        off=for_group(options.off, group),
        gmm=for_group(options.gmm, group),
        ngrams={order: size for order, sizes in orders if (size := for_group(sizes, group))},
    )
    if plan.size * width > MAX_CODEBOOK_VALUES:
        raise Refusal(
            f"{plan.size:,} words of {width:,} columns exceed the limit of "
            f"{MAX_CODEBOOK_VALUES:,} numbers in a codebook."
        )
    if plan.gmm and not method.startswith("em"):
        raise Refusal(f"-gmm needs one of the -c em methods, not {method}.")
    if plan.gmm and (plan.ngrams or options.supervised or (options.reduce and plan.reduce != 1)):
        raise Refusal("-gmm cannot be combined with numeric n-grams, -reduce or -supervised.")
    if options.supervised and method in ("pdf", "generic"):
        raise Refusal(f"-c {method} does not learn from frames, so it cannot be -supervised.")
    if not options.supervised:  # which may round the size up
        _check_counts(plan, plan.size)
    return plan


def _check_counts(plan: Plan, size: int) -> None:
    if plan.assignments > size and not plan.gmm:
        raise Refusal(f"-a {plan.assignments} exceeds the number of words, {size}.")
    for order, count in plan.ngrams.items():
        check_runs(plan.assignments, order)
        if count > size**order:
            raise Refusal(f"{size} words make {size**order} {order}-grams, fewer than {count}.")


def learn_words(
    model: Model, options: Options, plans: list[Plan], frames: Frames, bags: Bags, labels: Labels
) -> None:
    """Give `model` its dictionary and its codebooks."""
    if frames.texts:
        settings = Dictionary(options.stop_characters, options.word_order, options.character_order)
        limits = options.min_term_count, options.max_term_count
        model.dictionary = learn_dictionary(frames.texts, settings, *limits)
    if options.outputs:  # better now than after learning
        sizes = (sum(plan.ngrams.values()) or plan.size for plan in plans if plan.reduce is None)
        check_size(len(bags), model.n_terms + sum(sizes))
    classes = _rows_by_class(bags, labels) if options.supervised and plans else None

    @np.errstate(all="ignore")
    def learn(group: tuple[Plan, list[int]]) -> NumericCodebook:
        plan, columns = group
        values = group_values(frames.values, columns)
        codebook = _learn_codebook(plan, values, classes, options.seed)
        if plan.ngrams:
            runs = select_runs(codebook, frames, columns)
            codebook.ngrams = {n: runs.most_frequent(n, size) for n, size in plan.ngrams.items()}
        return codebook

    groups = zip(plans, frames.roles.feature_groups, strict=True)
    side_by_side = all(_is_brief(plan, frames.values.size) for plan in plans)
    model.codebooks = list(thread_map(learn, groups) if side_by_side else map(learn, groups))


def _is_brief(plan: Plan, n_values: int) -> bool:
    """Tell whether a group needs one core, little memory, and no more time than Ctrl-C can wait."""
    return (
        plan.method == "random++" and not plan.ngrams and n_values * max(plan.size, 1000) < 1 << 36
    )


def _rows_by_class(bags: Bags, labels: Labels) -> list[np.ndarray]:
    members: dict[tuple[str, ...], list[int]] = {}
    for bag, label in enumerate(labels):
        if label:
            members.setdefault(label, []).append(bag)
    if {len(label) for label in members} != {1} or not is_nominal(label[0] for label in members):
        raise Refusal("-supervised needs exactly one label, which must be nominal.")
    return [bags.rows[span_rows(bags.starts[held], bags.stops[held])] for held in members.values()]


def _learn_codebook(
    plan: Plan, values: np.ndarray, classes: list[np.ndarray] | None, seed: int
) -> NumericCodebook:
    if classes is None:
        codebook = _learn_from(plan, values, plan.size, plan.n_train, seed)
    else:
        shares = math.ceil(plan.size / len(classes)), math.ceil(plan.n_train / len(classes))
        parts = [_learn_from(plan, values[rows], *shares, seed).words for rows in classes]
        codebook = NumericCodebook(np.concatenate(parts))
    if not np.isfinite(codebook.words).all():
        raise Refusal(f"The features are too large for -c {plan.method}. Scale them.")
    if plan.reduce is not None:
        codebook.words = choose.merge_correlated(codebook.words, plan.reduce)
    _check_counts(plan, len(codebook.words))
    codebook.assignments = min(plan.assignments, len(codebook.words))
    codebook.gaussian, codebook.off = plan.gaussian, plan.off
    return codebook


def _learn_from(
    plan: Plan, rows: np.ndarray, size: int, n_train: int, seed: int
) -> NumericCodebook:
    if plan.method == "generic":
        return NumericCodebook(choose.generic_words(rows.shape[1], plan.magnitude))
    if plan.method == "pdf":
        return NumericCodebook(choose.normal_words(size, rows.shape[1], seed))
    rows = choose.training_subset(rows, n_train)
    words = choose.choose_words(rows, plan.method, size, seed)
    if not plan.method.startswith("em"):
        return NumericCodebook(words)
    means, mixture = learn_mixture(rows, words, plan.gmm)
    return NumericCodebook(means, mixture=mixture if plan.gmm else None)
