"""Searching a project's records."""

from sqlite3 import Connection
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from wildkey.project.entries import Status
from wildkey.project.facts import Kind
from wildkey.project.summaries import ORDERS, Card
from wildkey.taxonomy.names import fold

_MOST_TO_SORT = 5000  # with more matches, walking an order's index is quicker
_MOST_VALUES = 2000

Day = Annotated[str | None, Field(pattern=r"^\d{4}(-\d\d){0,2}$")]
Words = Annotated[str | None, Field(max_length=200, description="Words in its names, label, details or file names.")]


class Filter(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    kind: Kind | None = None
    status: Status | None = None
    q: Words = None
    name: str | None = Field(None, description="One of its `names`, exactly.")
    site: str | None = None
    recorder: str | None = None
    plot_id: str | None = None
    since: Day = Field(None, description="A year, month or day, such as 2026-09.")
    until: Day = None
    poisonous: bool | None = None
    unfamiliar: bool | None = None
    least_probability: float | None = Field(None, ge=0, le=1, description="Of an unchecked specimen's best match.")

    def as_sql(self, *, with_status: bool = True) -> tuple[str, list[object]]:
        """A condition on the table `summaries`, and its values."""
        equal = ["kind", "site", "recorder", "plot_id", "poisonous", "unfamiliar", *["status"] * with_status]
        tests: list[tuple[str, object]] = [(f"{column} = ?", getattr(self, column)) for column in equal]
        tests += [
            ("record IN (SELECT record FROM summary_names WHERE name = ?)", self.name),
            ("date >= ?", self.since),
            ("date < ?", self.until and f"{self.until}~"),  # after every longer text that starts alike
            ("confidence >= ?", self.least_probability),
            *(("instr(words, ?)", word) for word in fold(self.q or "").split()),
        ]
        given = [(test, value) for test, value in tests if value is not None]
        return " AND ".join(test for test, _ in given) or "1", [value for _, value in given]


class Search(Filter):
    order: Literal["queue", "added", "newest", "date", "name", "surest"] = Field(
        "added", description="`queue` puts first the unchecked records that most need a person."
    )
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(60, ge=0, le=500)


class Gallery(BaseModel):
    total: int = Field(description="How many records match.")
    counts: dict[str, int] = Field(description="For each status, how many match the other filters.")
    records: list[Card]


class ValueCount(BaseModel):
    value: str
    count: int


class FilterValues(BaseModel):
    """What the filters can be set to, the commonest first."""

    names: list[ValueCount]
    sites: list[ValueCount]
    recorders: list[ValueCount]
    plot_ids: list[ValueCount]


def gallery(database: Connection, search: Search) -> Gallery:
    counts = status_counts(database, search)
    total = counts[search.status] if search.status else sum(counts.values())
    condition, values = search.as_sql()
    table = f"summaries INDEXED BY by_{search.order}" if total > _MOST_TO_SORT else "summaries"
    query = f"SELECT record FROM {table} WHERE {condition} ORDER BY {ORDERS[search.order]} LIMIT ? OFFSET ?"
    numbers = database.execute(query, [*values, search.limit, search.offset]).fetchall()
    cards = (database.execute("SELECT card FROM cards WHERE record = ?", tuple(row)).fetchone()[0] for row in numbers)
    return Gallery(total=total, counts=counts, records=list(map(Card.model_validate_json, cards)))


def status_counts(database: Connection, chosen: Filter) -> dict[str, int]:
    condition, values = chosen.as_sql(with_status=False)
    rows = database.execute(f"SELECT status, count(*) FROM summaries WHERE {condition} GROUP BY status", values)
    return dict.fromkeys(get_args(Status), 0) | dict(rows.fetchall())


def record_numbers(database: Connection, chosen: Filter) -> list[int]:
    condition, values = chosen.as_sql()
    return [row[0] for row in database.execute(f"SELECT record FROM summaries WHERE {condition} ORDER BY 1", values)]


def kinds_held(database: Connection) -> list[Kind]:
    return [kind for (kind,) in database.execute("SELECT DISTINCT kind FROM summaries")]


def names_in_use(database: Connection, kind: Kind) -> list[str]:
    """Those that people have checked records under."""
    query = "SELECT DISTINCT name FROM summary_names WHERE kind = ? AND status = 'checked'"
    return [name for (name,) in database.execute(query, (kind,))]


def filter_values(database: Connection, kind: Kind | None) -> FilterValues:
    condition, values = Filter(kind=kind).as_sql()

    def commonest(column: str, table: str = "summaries") -> list[ValueCount]:
        counted = f"SELECT {column}, count(*) FROM {table} WHERE {condition} AND {column} != '' GROUP BY 1"
        rows = database.execute(f"{counted} ORDER BY 2 DESC, 1 LIMIT {_MOST_VALUES}", values)
        return [ValueCount(value=value, count=count) for value, count in rows]

    return FilterValues(
        names=commonest("name", "summary_names"),
        sites=commonest("site"),
        recorders=commonest("recorder"),
        plot_ids=commonest("plot_id"),
    )
