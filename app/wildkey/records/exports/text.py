"""Records as a readable table, as JSON and as JSON Lines."""

from collections.abc import Iterable
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table

from wildkey.base.console import printable
from wildkey.cover.answer import CoverAnswer
from wildkey.fungi.answer import FungiAnswer
from wildkey.plots.answer import PlotAnswer
from wildkey.records.record import ObservationRecord, PlotRecord, Record, as_plot

_SHORTLIST_SHOWN, _RUNNERS_UP_SHOWN = 12, 3


def write_json_lines(records: Iterable[Record], file: TextIO) -> None:
    for record in records:
        file.write(record.model_dump_json() + "\n")


def write_json(records: Iterable[Record], file: TextIO) -> None:
    file.write("[")
    for position, record in enumerate(records):
        file.write(("," if position else "") + "\n" + record.model_dump_json())
    file.write("\n]\n")


def plain_console(file: TextIO) -> Console:
    return Console(file=file, markup=False, highlight=False, emoji=False, width=None if file.isatty() else 120)


def write_readable(records: Iterable[Record], file: TextIO) -> None:
    console = plain_console(file)
    notices: dict[str, None] = {}
    for record in records:
        if parts := list(_parts(record)):
            console.print(printable(record.id), style="bold")
            for part in parts:
                console.print(printable(part) if isinstance(part, str) else part)
            console.print()
        for answer in record.answers if isinstance(record, PlotRecord) else [record.answer] if record.answer else []:
            notices[f"Model {answer.model.name} {answer.model.version}. {answer.notice}"] = None
    for notice in notices:
        console.print(printable(notice))


def _parts(record: Record) -> Iterable[str | Table]:
    plot = None if isinstance(record, ObservationRecord) else as_plot(record)
    if isinstance(record.answer, FungiAnswer):
        yield from _fungus(record.answer)
    for answer in plot.answers if plot else []:
        yield from _plot(answer) if isinstance(answer, PlotAnswer) else [_cover(answer)]
    if record.checked is not None:
        yield f"Checked by a person: {', '.join(taxon.species for taxon in record.checked_taxa) or 'no species'}"
    for word, is_present in (("Accepted", True), ("Rejected", False)):
        edits = plot.standing_edits.values() if plot else ()
        if names := [edit.taxon.species for edit in edits if edit.is_present == is_present]:
            yield f"{word} by a person: {', '.join(names)}"
    if plot and plot.abundances:
        yield f"Cover by a person: {', '.join(f'{each.taxon.species} {each.abundance}' for each in plot.abundances)}"


def _fungus(answer: FungiAnswer) -> Iterable[str | Table]:
    warning = [f"Warning: {answer.poison_warning}"] if answer.poison_warning else []
    warns_first = answer.poison_level == "match"
    if warns_first:
        yield from warning
    yield answer.summary
    yield _table(
        ("Species", "Probability", "Known poisonous"),
        (
            (each.species, f"{each.probability:.1%}", "yes" if each.known_poisonous else "?")
            for each in answer.predictions
        ),
    )
    if answer.shortlist and not answer.unfamiliar:
        more = len(answer.shortlist) - _SHORTLIST_SHOWN
        yield f"Shortlist: {', '.join(answer.shortlist[:_SHORTLIST_SHOWN])}" + (f" and {more} more" if more > 0 else "")
    if not warns_first:
        yield from warning


def _plot(answer: PlotAnswer) -> Iterable[str | Table]:
    rows = ((each.species, f"{each.score:.2f}", "borderline" * each.borderline) for each in answer.species)
    yield _table(("Species", "Score", ""), rows) if answer.species else "No species was detected."
    if closest := answer.below_threshold[:_RUNNERS_UP_SHOWN]:
        named = ", ".join(f"{each.species} ({each.score:.2f})" for each in closest)
        yield f"Not listed, with the threshold at {answer.settings.threshold:.2f}: {named}"


def _cover(answer: CoverAnswer) -> Table:
    rows = ((each.label, f"{each.percent:.1f}%", f"{each.low:.1f} to {each.high:.1f}") for each in answer.cover)
    return _table(("Label", "Cover", "90% interval"), rows)


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> Table:
    table = Table(*headings, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    return table
