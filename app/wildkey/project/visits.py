"""The visits to each permanent plot, in the order of their dates."""

from sqlite3 import Connection

from wildkey.project.entries import Entry, entry_by_number
from wildkey.project.summaries import IS_VISIT


def earlier_visit(database: Connection, entry: Entry) -> Entry | None:
    """The last one on an earlier day."""
    query = (
        f"SELECT record FROM summaries WHERE {IS_VISIT} AND plot_id = ? AND date < ? ORDER BY date DESC, record DESC"
    )
    row = database.execute(query, (entry.plot_id, entry.date)).fetchone()
    return entry_by_number(database, row[0]) if row else None
