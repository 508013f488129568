"""From records to a report on change: each plot's visits are put in order, and each is compared with the next."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from wildkey.base.console import counted
from wildkey.records.change.methods import Tally
from wildkey.records.change.pairs import VisitPair
from wildkey.records.change.pooling import PooledVisit
from wildkey.records.change.report import ChangeReport, LeftOut, PlotChange
from wildkey.records.entries import entries_of, shared_keys
from wildkey.records.plot_ids import is_named_by_photo, natural_order, plot_key, plot_name
from wildkey.records.record import PlotRecord, VisitRecord, as_plot
from wildkey.records.species_names import SeenTaxa, SpeciesNames

_NO_ANSWER = "It has no answer, since its photo failed or is still waiting for a model."
_NO_PLOT = "It has no plot id, only the camera's name for its photo. Give it a plot_id, in a table or a project."
_NO_DATE = "It has no date. Give it one, in a table's date column or in a project."


def report_change(records: Iterable[VisitRecord]) -> ChangeReport:
    """The records may come in any order."""
    seen, left_out, named_by_photo = SeenTaxa(), [], set()
    of_plot: dict[str, list[str]] = defaultdict(list)
    for record in map(as_plot, records):
        naming = record.plot_id, record.filenames, record.columns
        plot = plot_key(*naming)
        if plot is None or record.has_failed or not record.date:
            cause = _NO_ANSWER if record.has_failed else _NO_DATE if plot else _NO_PLOT
            left_out.append(LeftOut(id=record.id, uid=record.uid, plot_id=record.plot_id, cause=cause))
            continue
        seen.add(record)
        of_plot[plot].append(_packed(record))
        if is_named_by_photo(*naming):
            named_by_photo.add(plot)
    names, tally = SpeciesNames(seen), Tally()
    plots = [
        _plot_change([names.apply(PlotRecord.model_validate_json(line)) for line in of_plot[plot]], tally)
        for plot in sorted(of_plot, key=natural_order)
    ]
    summary = _summary(plots, len(left_out), len(named_by_photo))
    return ChangeReport(summary=summary, plots=plots, left_out=left_out, methods=tally.paragraph())


def _packed(record: PlotRecord) -> str:
    """As JSON and without previews, which takes a fraction of the memory."""
    answers = {"answer": record.answer, "cover": record.cover}
    bare = {field: answer.model_copy(update={"preview": None}) for field, answer in answers.items() if answer}
    return record.model_copy(update=bare).model_dump_json()


def _plot_change(records: list[PlotRecord], tally: Tally) -> PlotChange:
    """Adds what it compares to `tally`."""
    key_of = shared_keys(entry.taxon.key for record in records for entry in entries_of(record))
    of_day: dict[str, list[PlotRecord]] = defaultdict(list)
    for record in records:
        of_day[str(record.date)].append(record)
    visits = [PooledVisit(date, of_day[date], key_of) for date in sorted(of_day)]
    comparisons = [VisitPair(before, after).comparison() for before, after in pairwise(visits)]
    compared = {visit.date for each in comparisons if not each.refusal for visit in (each.before, each.after)}
    for date in sorted(compared):
        tally.add(of_day[date])
    first = visits[0].records[0]
    name = plot_name(first.plot_id, first.filenames, first.columns)
    return PlotChange(
        plot_id=name or first.plot_id, visits=[visit.summary for visit in visits], comparisons=comparisons
    )


def _summary(plots: list[PlotChange], left_out: int, named_by_photo: int) -> str:
    outcomes = [[each.changed for each in plot.comparisons] for plot in plots]
    compared = sum(True in own or False in own for own in outcomes)
    changed = sum(True in own for own in outcomes)
    remarks = [
        ("With only one visit", sum(not own for own in outcomes), "plot"),
        ("Refused", sum(own.count(None) for own in outcomes), "comparison"),
        ("Compared only in part", sum(bool(each.note) for plot in plots for each in plot.comparisons), "comparison"),
        ("Left out", left_out, "record"),
        ("With no plot_id, and so matched by the photo's name", named_by_photo, "plot"),
    ]
    outcome = f"Real change in {changed:,} of {counted(compared, 'compared plot')}."
    sentences = [f"{remark}: {counted(count, noun)}." for remark, count, noun in remarks if count]
    return " ".join([outcome if compared else "No plot was compared.", *sentences])
