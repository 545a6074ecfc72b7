"""Warnings about inputs that openXBOW reads without complaint, but not as their users think."""

from sklearn_boaw.openxbow.flags import Options
from sklearn_boaw.openxbow.frames import Frames
from sklearn_boaw.openxbow.layouts import TIME_HEADINGS, Layout
from sklearn_boaw.openxbow.messages import advise, shown
from sklearn_boaw.openxbow.tables import NAME_HEADING, Table

_PLACEHOLDERS = ("unknown", "noname")
_LABEL_HEADINGS = ("class", "label", "emotion", "target", "arousal", "valence")


def advise_on_columns(table: Table, layout: Layout, options: Options) -> None:
    """Point out columns whose role may surprise."""
    roles = layout.roles
    if options.attributes is None and options.attributes_alt is None and table.headings:
        for column in layout.in_file(roles.features + roles.columns("0")):
            if table.headings[column].lower() in TIME_HEADINGS + _LABEL_HEADINGS:
                advise(f"{table.describe(column)} counts as a feature. See -attributes.")
        for column in layout.in_file(roles.columns("r")):
            advise(f"{table.describe(column)} is ignored. See -attributes.")
    if not roles.groups and not table.types and table.headings:
        heading = table.headings[layout.kept[roles.letters.index("n")]]
        if not NAME_HEADING.fullmatch(heading):
            advise(f"The first line, of {shown(heading)}, has no number, so it counts as a header.")
    if options.activity and len(layout.kept) < table.width:
        for column in layout.kept[options.activity[0] - 1 : options.activity[0]]:
            advise(
                f"-e does not count an index or an end time, so it uses {table.describe(column)}."
            )
    if options.window and "c" in roles.letters and not (options.label_file or options.no_labels):
        advise("Windows do not take the labels in the input. Give them with -l.")


def advise_on_names(frames: Frames, options: Options) -> None:
    """Point out a column of names that may not be one."""
    if len(frames.names) == 1 and frames.names[0].lower() in _PLACEHOLDERS and not options.window:
        advise(f"Every frame is named {shown(frames.names[0])}, so there is only one bag.")
    if len(frames.names) == len(frames) > 1 and frames.roles.groups:
        advise(
            "Every frame has a name, and so a bag, of its own. Is the column of names missing, or "
            "does a row index come before it? See -attributes."
        )
