"""Tables that make searching fast. They only repeat the others, so they are no part of the format.

After a change to anything here or in `need`, raise `_VERSION`, and projects make them anew as they open.
"""

from collections import Counter
from sqlite3 import Connection
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, Field

from wildkey.fungi.answer import FungiAnswer
from wildkey.plots.answer import PlotAnswer
from wildkey.project.entries import Entry, Status, entry_by_number
from wildkey.project.facts import TASK_OF, Kind
from wildkey.project.format import run_script
from wildkey.project.need import need_of
from wildkey.taxonomy.names import fold
from wildkey.taxonomy.taxa import Taxa

# Each order has an index of its name, which also holds the two commonest filters.
ORDERS = {
    "queue": "status != 'unchecked', need DESC, record",
    "surest": "status != 'unchecked', need, record",
    "added": "record",
    "newest": "record DESC",
    "date": "date IS NULL, date, record",
    "name": "name IS NULL, name, record",
}

_VERSION = "8"
_TABLES = """
DROP TABLE IF EXISTS summaries;
DROP TABLE IF EXISTS cards;
DROP TABLE IF EXISTS summary_names;
DROP TABLE IF EXISTS summary_photos;
DROP TABLE IF EXISTS summary_labels;
CREATE TABLE summaries (
    record INTEGER PRIMARY KEY, kind, status, need, name, confidence, date, site, recorder, plot_id, poisonous,
    unfamiliar, teaches, has_files, answered_by, words, points_basis, covered_by, plot_key, is_comparable
);
CREATE INDEX by_status ON summaries (kind, status);
CREATE INDEX visits ON summaries (plot_key, date, record, kind, status, is_comparable) WHERE kind = 'plot';
CREATE TABLE cards (record INTEGER PRIMARY KEY, card);
CREATE TABLE summary_names (record INTEGER, name TEXT, kind, status, PRIMARY KEY (record, name)) WITHOUT ROWID;
CREATE INDEX records_of_name ON summary_names (name, kind, status);
CREATE TABLE summary_photos (record INTEGER, digest TEXT, PRIMARY KEY (record, digest)) WITHOUT ROWID;
CREATE INDEX records_of_photo ON summary_photos (digest);
CREATE INDEX covers ON summaries (kind, has_files, status, covered_by) WHERE kind = 'plot';
CREATE INDEX with_points ON summaries (record, points_basis) WHERE points_basis IS NOT NULL;
CREATE TABLE summary_labels (record INTEGER, label TEXT, points, PRIMARY KEY (record, label)) WITHOUT ROWID;
"""
_PHOTOS_ON_A_CARD = 4


class Card(BaseModel):
    """A record as the gallery shows it."""

    uid: UUID
    revision: int = Field(description="Send it with a change, so that nobody's newer work is overwritten.")
    kind: Kind
    label: str
    status: Status
    names: list[str] = Field(description="The person's, or else the model's best match or list.")
    probability: float | None = Field(description="Of an unchecked specimen's best match.")
    poisonous: bool = Field(
        description="The person's name, or else the model's verdict, is poisonous. False isn't safe."
    )
    poison_badge: Literal["Poisonous", "May be poisonous"] | None = Field(
        description="For a `poisonous` record: the first if the shown name is flagged. Null isn't safe."
    )
    unfamiliar: bool
    can_accept: bool = Field(description="Whether the model has a name or a list that a person could accept.")
    need: float = Field(description="From 0 to 1: how much it needs a person.")
    reason: str
    date: str | None
    site: str
    recorder: str
    plot_id: str
    checked_by: str | None = Field(description="Empty for a person who gave no name.")
    checked_at: str | None
    photo_ids: list[str] = Field(description="Of its first few photos that the project has a copy of.")
    photo_count: int


def card_of(entry: Entry) -> Card:
    answer, check = entry.answer, entry.choices.checked and entry.last_decision("checked")
    fungus = answer if isinstance(answer, FungiAnswer) else None
    guess = fungus.predictions[0] if fungus and not fungus.unfamiliar else None
    need, taxa = need_of(entry.plot_answer or answer), entry.taxa
    if entry.kind == "observation" and check:
        is_poisonous = is_flagged = any(taxon.known_poisonous for taxon in Taxa(taxa).with_known_poisons())
    else:
        is_poisonous, is_flagged = (
            bool(fungus and fungus.poison_level == "match"),
            bool(guess and guess.known_poisonous),
        )
    return Card(
        uid=entry.uid,
        revision=entry.revision,
        kind=entry.kind,
        label=entry.label,
        status=entry.status,
        names=[taxon.species for taxon in taxa],
        probability=guess.probability if guess and not check else None,
        poisonous=is_poisonous,
        poison_badge=("Poisonous" if is_flagged else "May be poisonous") if is_poisonous else None,
        unfamiliar=bool(fungus and fungus.unfamiliar),
        can_accept=guess is not None or isinstance(answer, PlotAnswer),
        need=round(need.amount, 6),
        reason=need.reason,
        date=entry.date,
        site=entry.details.site,
        recorder=entry.details.recorder,
        plot_id=entry.plot_id,
        checked_by=check.who if check else None,
        checked_at=check.at if check else None,
        photo_ids=list(entry.files)[:_PHOTOS_ON_A_CARD],
        photo_count=len(entry.filenames),
    )


def teaches(entry: Entry) -> bool:
    """A plot teaches with a checked list or a mark, and a specimen once it is checked under a species' name."""
    if entry.status == "set_aside" or not entry.files:
        return False
    if entry.kind == "plot":
        return entry.status == "checked" or bool(entry.teaching_marks)
    return entry.status == "checked" and entry.taxa[0].rank == "species"


def _is_comparable(entry: Entry) -> bool:
    """Whether a report on change can use it, once its points have been measured."""
    has_result = entry.choices.checked or entry.answer or entry.choices.points or (entry.cover and entry.cover.body)
    return bool(entry.plot_key and entry.date and has_result)


def refresh(database: Connection, number: int) -> Entry:
    """Call it in the transaction that changed the record. Returns the record as it now stands."""
    entry = entry_by_number(database, number)
    for table in ("summaries", "cards", "summary_names", "summary_photos", "summary_labels"):
        database.execute(f"DELETE FROM {table} WHERE record = ?", (number,))
    if not entry.exists:
        return entry
    card, details = card_of(entry), entry.details
    common_names = [taxon.common_name or "" for taxon in entry.taxa]
    words = [entry.label, entry.plot_id, *card.names, *common_names, *details.model_dump().values(), *entry.filenames]
    row = (
        *(number, card.kind, card.status, card.need, next(iter(card.names), None), card.probability, card.date),
        *(card.site, card.recorder, card.plot_id, card.poisonous, card.unfamiliar, teaches(entry), bool(entry.files)),
        entry.last_attempt.model_version if entry.last_attempt else None,
        fold(" ".join(dict.fromkeys(filter(None, words)))),
        entry.cover_basis if entry.choices.points and entry.status != "set_aside" else None,
        entry.cover.model_version if entry.cover else None,
        entry.plot_key,
        _is_comparable(entry),
    )
    database.execute(f"INSERT INTO summaries VALUES ({', '.join('?' * len(row))})", row)
    database.execute("INSERT INTO cards VALUES (?, ?)", (number, card.model_dump_json()))
    names = ((number, name, card.kind, card.status) for name in card.names)
    database.executemany("INSERT OR IGNORE INTO summary_names VALUES (?, ?, ?, ?)", names)
    digests = ((number, photo.digest) for photo in entry.photos)
    database.executemany("INSERT OR IGNORE INTO summary_photos VALUES (?, ?)", digests)
    uses = Counter(point.label for point in entry.choices.points.values() if point.label)
    database.executemany("INSERT INTO summary_labels VALUES (?, ?, ?)", ((number, *each) for each in uses.items()))
    return entry


def records_with_photo(database: Connection, digest: str, kind: Kind) -> list[int]:
    query = "SELECT record FROM summary_photos JOIN summaries USING (record) WHERE digest = ? AND kind = ?"
    return [number for (number,) in database.execute(query, (digest, kind))]


def are_current(database: Connection) -> bool:
    return bool(database.execute("SELECT 1 FROM about WHERE name = 'summaries' AND value = ?", (_VERSION,)).fetchone())


def rebuild(database: Connection) -> None:
    run_script(database, _TABLES)
    for order, columns in ORDERS.items():
        database.execute(f"CREATE INDEX by_{order} ON summaries ({columns}, kind, status)")
    for number, kind in database.execute("SELECT id, kind FROM records").fetchall():
        if kind in TASK_OF:
            refresh(database, number)
    database.execute("INSERT OR REPLACE INTO about VALUES ('summaries', ?)", (_VERSION,))
