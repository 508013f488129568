"""`wildkey change`: what changed in each plot between its visits."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wildkey.base.console import finish, say
from wildkey.base.errors import InputError
from wildkey.cli.options import Out, ReplaceOutput
from wildkey.cli.outputs import RunsOrProject, print_as_utf8, project_among

if TYPE_CHECKING:
    from collections.abc import Iterable

    from wildkey.records.change.page import PhotoSource
    from wildkey.records.change.report import ChangeReport
    from wildkey.records.record import VisitRecord

_FORMAT_OF_SUFFIX = {".txt": "table", ".json": "json", ".csv": "csv", ".html": "html", ".htm": "html"}
_CAUSES_SHOWN = 5


def change(
    sources: RunsOrProject,
    out: Out = None,
    format: Annotated[str | None, typer.Option(help="table, json, csv or html.")] = None,
    photos: Annotated[Path | None, typer.Option(help="For html: where the runs' photos lie.")] = None,
    replace: ReplaceOutput = False,
) -> None:
    """Report the species gained and lost, and the change in cover, between the visits to each plot."""
    from wildkey.records.change.comparing import report_change
    from wildkey.records.change.writing import CHANGE_FORMATS, write_report
    from wildkey.records.exports.guard import Guard
    from wildkey.records.exports.output import check_output_file, open_text

    format = format.lower() if format else _FORMAT_OF_SUFFIX.get(out.suffix.lower()) if out else "table"
    if format is None or format not in CHANGE_FORMATS:
        raise InputError(f"Choose a --format from: {', '.join(CHANGE_FORMATS)}.")
    guard = Guard(sources, replace=replace)
    if out:
        check_output_file(out, guard)
    else:
        print_as_utf8()
    if photos and format != "html":
        say(f"--photos has no effect on the format {format}.")
    records, photo_of = _read(sources, photos, with_photos=format == "html")
    report = report_change(records)
    problems = _problems(report)
    if all(each.refusal for plot in report.plots for each in plot.comparisons):
        causes = problems[:_CAUSES_SHOWN] or ["Visits to one plot need the same plot_id and different dates."]
        raise InputError("\n".join([report.summary, *causes]))
    with guard.files() as files, open_text(files, out, format) as file:
        write_report(report, format, file, photo_of)
    finish(report.summary, problems)


def _read(
    sources: list[Path], photos: Path | None, *, with_photos: bool
) -> tuple["Iterable[VisitRecord]", "PhotoSource"]:
    from functools import partial

    from wildkey.base.settings import Settings
    from wildkey.project.store import Project
    from wildkey.project.visits import read_visits, visit_photo
    from wildkey.records.change.run_photos import RunPhotos
    from wildkey.records.record import ObservationRecord
    from wildkey.records.saved_run import SavedRun

    if folder := project_among(sources):
        project = Project(folder)
        return read_visits(project), partial(visit_photo, project)
    saved, found = SavedRun(*sources), RunPhotos(sources, photos, Settings.read())
    if saved.task == "fungi":
        raise InputError(f"{saved.name} holds specimens. Change is for the runs of `survey` and `cover`.")
    visits = (record for record in saved if not isinstance(record, ObservationRecord))
    return map(found.noting, visits) if with_photos else visits, found.jpeg


def _problems(report: "ChangeReport") -> list[str]:
    refusals = [
        f"{plot.plot_id}, {each.before.date} to {each.after.date}: {each.refusal}"
        for plot in report.plots
        for each in plot.comparisons
        if each.refusal
    ]
    return refusals + [f"{record.id}: {record.cause}" for record in report.left_out]
