"""One run of the command, stage by stage."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from sklearn_boaw.openxbow.advice import advise_on_columns, advise_on_names
from sklearn_boaw.openxbow.bags import Bags, form_bags
from sklearn_boaw.openxbow.codebook_files import model_text, read_model
from sklearn_boaw.openxbow.counting import count_bags, select_words
from sklearn_boaw.openxbow.flags import Options
from sklearn_boaw.openxbow.frames import Frames, read_frames
from sklearn_boaw.openxbow.label_files import read_labels
from sklearn_boaw.openxbow.labels import Labels
from sklearn_boaw.openxbow.layouts import choose_layout
from sklearn_boaw.openxbow.learning import learn_words, plan_groups
from sklearn_boaw.openxbow.linear_models import prediction_text, read_linear_model
from sklearn_boaw.openxbow.messages import advise
from sklearn_boaw.openxbow.model import Model
from sklearn_boaw.openxbow.outputs import Output, check_paths, size_of, write_all
from sklearn_boaw.openxbow.reals import to_bytes
from sklearn_boaw.openxbow.roles import parse_roles
from sklearn_boaw.openxbow.scaling import learn_input_scaling, learn_scaling, scale, scale_input
from sklearn_boaw.openxbow.tables import Table, open_table
from sklearn_boaw.openxbow.weighting import learn_idf, weigh
from sklearn_boaw.openxbow.writers import Sheet, bag_text, file_format, time_stamps


def run(path: str, options: Options, report: Callable[[str], None]) -> None:
    """Turn the input at `path` into the outputs of `options`, and `report` each stage."""
    _check_paths(path, options)
    roles = parse_roles(options.attributes, options.attributes_alt)
    stored = _load(options.load_codebook, options) if options.load_codebook else None
    scorer = read_linear_model(options.linear_model) if options.linear_model else None
    table = open_table(path, len(roles.letters) if roles else None)
    layout = choose_layout(table, roles, bool(options.window), stored)
    plans = [] if stored else plan_groups(options, layout.roles)
    advise_on_columns(table, layout, options)

    model = stored or Model(options.activity, log=options.log)
    frames = read_frames(table, layout, timed=bool(options.window), activity=model.activity)
    advise_on_names(frames, options)
    bags = form_bags(frames, options.window)
    labels = _label(frames, bags, options)
    report(f"Read {len(frames):,} frames for {len(bags):,} bags.")

    if not stored and (kind := _kind(options.standardize_input, options.normalize_input)):
        model.input_scaling = learn_input_scaling(kind, frames)
    if model.input_scaling:
        scale_input(frames, model.input_scaling)
    if not stored:
        learn_words(model, options, plans, frames, bags, labels)
        report(f"Learnt {model.width:,} words.")

    outputs: list[Output] = []
    learns_from_bags = options.idf or options.standardize_output or options.normalize_output
    if options.outputs or scorer or (learns_from_bags and not stored):
        values = _fill(model, frames, bags, options, learn=not stored)
        report("Filled the bags.")
        outputs += _bag_files(_sheet(table, frames, bags, values, labels, options), options)
        if scorer:
            outputs.append(Output(_prediction_path(options), prediction_text(scorer, values)))
    if options.save_codebook:
        outputs.append(Output(options.save_codebook, model_text(model)))
    if options.index_file:
        outputs.append(Output(options.index_file, _index_text(model, frames)))
    write_all(outputs)


def _fill(model: Model, frames: Frames, bags: Bags, options: Options, *, learn: bool) -> np.ndarray:
    values = count_bags(model, frames, bags)
    if learn and options.idf:
        model.idf = learn_idf(values)
    weigh(values, model, options.norm, bags.lengths)
    if learn and (kind := _kind(options.standardize_output, options.normalize_output)):
        model.output_scaling = learn_scaling(kind, values)
    if model.output_scaling:
        scale(values, model.output_scaling)
    return values


def _kind(standardize: bool, normalize: bool) -> str | None:
    return "standardize" if standardize else "normalize" if normalize else None


def _prediction_path(options: Options) -> str:
    if not options.linear_model:
        return ""
    return options.prediction_file or f"{Path(options.linear_model).stem}.json"


def _check_paths(path: str, options: Options) -> None:
    for output in options.outputs:
        file_format(output)
    inputs = [path, options.label_file, options.linear_model]
    outputs = [*options.outputs, options.index_file, _prediction_path(options)]
    check_paths(outputs, [options.load_codebook])  # which only -B may replace
    check_paths([*outputs, options.save_codebook], inputs)
    if not any(outputs) and not options.save_codebook:
        advise("Nothing will be written. See -o and -B.")


def _load(path: str, options: Options) -> Model:
    model = read_model(path, assignments=options.assignments[0], gaussian=options.gaussian[0])
    honoured = () if model.stores_assignment else ("-a", "-gaussian")
    if ignored := [flag for flag in options.overruled if flag not in honoured]:
        advise(f"Ignoring {', '.join(ignored)}: with -b, the codebook decides.")
    return model


def _label(frames: Frames, bags: Bags, options: Options) -> Labels:
    if options.label_file:
        hop = options.window[1] if options.window else None
        return read_labels(options.label_file, frames.names, bags, hop)
    return frames.labels if frames.labels and not options.window else [()] * len(bags)


def _sheet(
    table: Table, frames: Frames, bags: Bags, values: np.ndarray, labels: Labels, options: Options
) -> Sheet:
    written = {bag: label for bag, label in enumerate(labels) if label is not None}
    rows = np.array(list(written))
    centres = bags.centres if options.write_time else None
    columns = [] if options.no_labels else zip(*written.values(), strict=True)
    return Sheet(
        source=table.relation or re.split(r"(?i)\.csv", table.path)[0],
        bags=values,
        rows=rows,
        names=[frames.names[owner] for owner in bags.owners[rows]] if options.write_name else None,
        stamps=None if centres is None else time_stamps(centres[rows]),
        labels=[list(column) for column in columns],
    )


def _bag_files(sheet: Sheet, options: Options) -> Iterator[Output]:
    for position, path in enumerate(options.outputs):
        kept = size_of(path) if options.append else 0
        yield Output(path, bag_text(sheet, options, position, header=not kept), kept)


def _index_text(model: Model, frames: Frames) -> Iterator[bytes]:
    if not model.codebooks:
        advise("The lines of -oi are empty, as there are no numeric features.")
        yield to_bytes([""] * len(frames))
        return
    numerals = (
        np.arange(max(len(book.words) for book in model.codebooks)).astype(str).astype(object)
    )
    for block in select_words(model.codebooks, frames, frames.roles.feature_groups):
        yield to_bytes(map(";".join, numerals[block].tolist()))
