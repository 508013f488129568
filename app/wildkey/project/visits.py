"""The visits to each permanent plot, in the order of their dates."""

from collections.abc import Iterator
from sqlite3 import Connection
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from wildkey.base.errors import PhotoError
from wildkey.base.settings import Settings
from wildkey.project.entries import Entry, entry_by_number, find_entry
from wildkey.project.gallery import Day, Filter, Words
from wildkey.project.gaps import Gaps
from wildkey.project.records import plot_record_of
from wildkey.project.store import Project
from wildkey.records.places import Disclosure
from wildkey.records.plot_ids import natural_order
from wildkey.records.record import PlotRecord

_VISITS = "summaries INDEXED BY visits WHERE kind = 'plot' AND status != 'set_aside'"
_REPORT_SIDE = 800  # pixels


class VisitFilter(BaseModel):
    """The dates choose visits. The rest choose plots, by any one of their visits."""

    model_config = ConfigDict(extra="forbid")

    q: Words = None
    site: str | None = None
    plot_id: str | None = None
    since: Day = Field(None, description="A year, month or day, such as 2026-09.")
    until: Day = None

    def as_sql(self) -> tuple[str, list[object]]:
        """A table with a condition, and its values."""
        dated, values = self.in_dates()
        if not self.q and self.site is None and self.plot_id is None:
            return f"{_VISITS} AND {dated}", values
        matching, more = Filter(kind="plot", q=self.q, site=self.site, plot_id=self.plot_id).as_sql()
        plots = f"plot_key IN (SELECT plot_key FROM summaries WHERE {matching}) OR (plot_key IS NULL AND {matching})"
        return f"{_VISITS} AND {dated} AND ({plots})", values + more + more

    def in_dates(self) -> tuple[str, list[object]]:
        return Filter(since=self.since, until=self.until).as_sql()


class DatedVisit(BaseModel):
    uid: UUID
    date: str


def earlier_visit(database: Connection, entry: Entry) -> Entry | None:
    """The last one on an earlier day."""
    query = f"SELECT record FROM {_VISITS} AND plot_key = ? AND date < ? ORDER BY date DESC"
    row = database.execute(query, (entry.plot_key, entry.date)).fetchone()
    return entry_by_number(database, row[0]) if row else None


def revisited_plots(database: Connection, chosen: VisitFilter) -> list[str]:
    """The keys of the plots with visits on two or more days."""
    table, values = chosen.as_sql()
    query = f"SELECT plot_key FROM {table} AND is_comparable GROUP BY plot_key HAVING min(date) < max(date)"
    return sorted((key for (key,) in database.execute(query, values)), key=natural_order)


def visit_numbers(database: Connection, chosen: VisitFilter) -> list[int]:
    """By plot, and then by date. Those set aside are left out."""
    table, values = chosen.as_sql()
    return [row[0] for row in database.execute(f"SELECT record FROM {table} ORDER BY plot_key, date, record", values)]


def count_visits(database: Connection, chosen: VisitFilter, *, comparable: bool = True) -> int:
    table, values = chosen.as_sql()
    return database.execute(f"SELECT count(*) FROM {table} AND is_comparable = ?", [*values, comparable]).fetchone()[0]


def dated_visits(database: Connection, key: str | None, chosen: VisitFilter) -> list[DatedVisit]:
    """Those of one plot that can be compared."""
    (dated, values), uid = chosen.in_dates(), "(SELECT uid FROM records WHERE id = record)"
    query = f"SELECT {uid}, date FROM {_VISITS} AND plot_key = ? AND is_comparable AND {dated} ORDER BY date, record"
    return [DatedVisit(uid=uid, date=date) for uid, date in database.execute(query, [key, *values])]


def unplaced_visits(database: Connection, chosen: VisitFilter, count: int) -> list[int]:
    """The first few that can't be compared."""
    table, values = chosen.as_sql()
    rows = database.execute(f"SELECT record FROM {table} AND NOT is_comparable LIMIT ?", [*values, count])
    return [number for (number,) in rows]


def visit_record(entry: Entry) -> PlotRecord:
    """Without its place."""
    return Disclosure().apply(plot_record_of(entry))


def read_visits(project: Project, chosen: VisitFilter | None = None) -> Iterator[PlotRecord]:
    """In the order of `visit_numbers`. It ends by warning of what they lack."""
    with project.reading() as database:
        gaps = Gaps(database)
        for number in visit_numbers(database, chosen or VisitFilter()):
            gaps.note(entry := entry_by_number(database, number))
            yield visit_record(entry)
    gaps.warn()


def visit_photo(project: Project, uid: UUID, limits: Settings | None = None) -> bytes | None:
    """A JPEG without metadata, for a report. None where the project has no usable copy."""
    with project.reading() as database:
        entry = find_entry(database, uid)
    if entry is None or not entry.files:
        return None
    try:
        return project.photos.open(entry.plot_photo(), entry.label, limits or Settings.read()).thumbnail(_REPORT_SIDE)
    except PhotoError:
        return None
