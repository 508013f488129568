"""Change between a plot's visits, a page at a time or as a whole report."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field

from wildkey.base.errors import InputError
from wildkey.base.settings import Settings
from wildkey.project.downloads import download_name
from wildkey.project.entries import Entry, entry_by_number, entry_by_uid
from wildkey.project.gaps import Gaps
from wildkey.project.store import Project
from wildkey.project.views import VisitView, visit_of
from wildkey.project.visits import (
    DatedVisit,
    VisitFilter,
    count_visits,
    dated_visits,
    read_visits,
    unplaced_visits,
    visit_photo,
    visit_record,
)
from wildkey.records.change.comparing import report_change
from wildkey.records.change.report import ChangeReport, Comparison, LeftOut
from wildkey.records.change.writing import write_report

_MOST_LEFT_OUT = 20
_MOST_WITH_PHOTOS = 1000  # visits; about 200 MB


class ChangeSearch(VisitFilter):
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(10, ge=0, le=100)

    def page_of(self, keys: Sequence[str]) -> Sequence[str]:
        return keys[self.offset : self.offset + self.limit]


class ReportRequest(VisitFilter):
    format: Literal["html", "csv", "json", "table"] = "html"


class ComparedPlot(BaseModel):
    plot_id: str
    visits: list[DatedVisit] = Field(description="All that could be compared, in order.")
    before: VisitView = Field(description="The first of that day's photos. `change` pools them all.")
    after: VisitView
    change: Comparison
    warnings: list[str] = Field(description="Which of people's work on these visits the comparison lacks.")


class ComparedPair(ComparedPlot):
    methods: str


class ChangePage(BaseModel):
    total: int = Field(description="How many plots have visits on two or more days.")
    plots: list[ComparedPlot] = Field(description="The last two days of each.")
    summary: str = Field(description="Of this page.")
    methods: str
    left_out: list[LeftOut] = Field(description="The first few records with no date, no plot id or no answer.")
    left_out_total: int


def visits_on_page(database: Connection, search: ChangeSearch, keys: Sequence[str]) -> list[Entry]:
    """Those of each plot's last two days. `keys` are the `revisited_plots`."""
    plots = (dated_visits(database, key, search) for key in search.page_of(keys))
    return [entry for visits in plots for entry in _on_days(database, visits, _last_two_days(visits))]


def visits_of_pair(database: Connection, first: UUID, second: UUID) -> list[Entry]:
    """These two in either order, and the plot's other photos of the same days."""
    one, other = entry_by_uid(database, first), entry_by_uid(database, second)
    visits = dated_visits(database, one.plot_key, VisitFilter())
    if one.date == other.date or not {first, second} <= {visit.uid for visit in visits}:
        raise InputError(f"{one.label} and {other.label} aren't answered visits to one plot on different days.")
    return _on_days(database, visits, [one.date, other.date])


def change_page(database: Connection, search: ChangeSearch, keys: Sequence[str]) -> ChangePage:
    report = report_change(map(visit_record, entries := visits_on_page(database, search, keys)))
    unplaced = (entry_by_number(database, number) for number in unplaced_visits(database, search, _MOST_LEFT_OUT))
    return ChangePage(
        total=len(keys),
        plots=_compared(database, report, entries, search),
        summary=("On this page: " if len(keys) > len(search.page_of(keys)) else "") + report.summary,
        methods=report.methods,
        left_out=report.left_out + report_change(map(visit_record, unplaced)).left_out,
        left_out_total=len(report.left_out) + count_visits(database, search, comparable=False),
    )


def compare_pair(database: Connection, first: UUID, second: UUID) -> ComparedPair:
    report = report_change(map(visit_record, entries := visits_of_pair(database, first, second)))
    if not (plots := _compared(database, report, entries, VisitFilter())):
        raise InputError(f"{report.left_out[0].id}: {report.left_out[0].cause}")
    return ComparedPair(**vars(plots[0]), methods=report.methods)


def write_change_report(project: Project, asked: ReportRequest, scratch: Path, limits: Settings) -> Path:
    """Of every visit with the next."""
    with project.reading() as database:
        if asked.format == "html" and (count := count_visits(database, asked)) > _MOST_WITH_PHOTOS:
            raise InputError(
                f"format: a report with photos can hold {_MOST_WITH_PHOTOS:,} visits, and {count:,} match. "
                "Narrow the search, or choose csv."
            )
    report = report_change(read_visits(project, asked))
    path = scratch / f"{download_name(project, 'change')}.{'txt' if asked.format == 'table' else asked.format}"
    with path.open("w", encoding="utf-8-sig" if asked.format == "csv" else "utf-8", newline="") as file:
        write_report(report, asked.format, file, partial(visit_photo, project, limits=limits))
    return path


def _last_two_days(visits: Sequence[DatedVisit]) -> list[str]:
    return sorted({visit.date for visit in visits})[-2:]


def _on_days(database: Connection, visits: Sequence[DatedVisit], days: Sequence[str | None]) -> list[Entry]:
    return [entry_by_uid(database, visit.uid) for visit in visits if visit.date in days]


def _compared(
    database: Connection, report: ChangeReport, entries: list[Entry], chosen: VisitFilter
) -> list[ComparedPlot]:
    entry_of = {entry.uid: entry for entry in entries}

    def compared(plot_id: str, change: Comparison) -> ComparedPlot:
        before, after, gaps = entry_of[change.before.uids[0]], entry_of[change.after.uids[0]], Gaps(database)
        for uid in change.before.uids + change.after.uids:
            gaps.note(entry_of[uid])
        return ComparedPlot(
            plot_id=plot_id,
            visits=dated_visits(database, after.plot_key, chosen),
            before=visit_of(before),
            after=visit_of(after),
            change=change,
            warnings=gaps.lines,
        )

    return [compared(plot.plot_id, change) for plot in report.plots for change in plot.comparisons]
