"""Writing people's decisions, and taking them back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from sqlite3 import Connection
from typing import NamedTuple
from uuid import UUID

from pydantic_core import to_json

from wildkey.project.entries import Decision, Entry, entry_by_number
from wildkey.project.errors import ConflictError, NotFoundError
from wildkey.project.facts import now
from wildkey.project.summaries import refresh


class Decided(NamedTuple):
    topic: str
    value: object
    subject: str = ""
    photo: str | None = None

    @classmethod
    def differences(
        cls, topic: str, before: Mapping[str, object], after: Mapping[str, object], photo: str | None = None
    ) -> Iterator["Decided"]:
        """The decisions that lead from one value for each subject to another."""
        changed = (subject for subject in {**before, **after} if before.get(subject) != after.get(subject))
        return (cls(topic, after.get(subject), subject, photo) for subject in changed)


@dataclass
class Change:
    """One act of one person. It is stored only if it decides something."""

    database: Connection
    who: str
    at: str = field(default_factory=now)
    id: int | None = None

    def decide(self, record: int, topic: str, value: object, subject: str = "", photo: str | None = None) -> None:
        """`topic` is a field of `Choices`. Call `settle` after a record's last decision."""
        row = self.stored_id(), record, topic, subject, photo, to_json(value, exclude_none=True).decode()
        query = "INSERT INTO decisions (change, record, topic, subject, photo, value) VALUES (?, ?, ?, ?, ?, ?)"
        self.database.execute(query, row)

    def settle(self, record: int, *, only_points: bool = False) -> Entry:
        """Points have a revision of their own."""
        if not only_points:
            query = "UPDATE records SET revision = revision + 1, decided_revision = revision + 1 WHERE id = ?"
            self.database.execute(query, (record,))
        return refresh(self.database, record)

    def stored_id(self) -> int:
        if self.id is None:
            self.id = self.database.execute("INSERT INTO changes VALUES (NULL, ?, ?)", (self.who, self.at)).lastrowid
        return self.id or 0


def last_change(database: Connection) -> int | None:
    return database.execute("SELECT max(id) FROM changes").fetchone()[0]


def check_revision(entry: Entry, revision: int, *, rests_on_answer: bool = False) -> None:
    """Refuse a change by someone who hasn't seen the latest decision, or the latest answer where that matters."""
    if not entry.exists:
        raise ConflictError(f"{entry.label} has been joined to another specimen, so nothing was saved.")
    if not entry.decided_revision <= revision <= entry.revision:
        raise changed_meanwhile(entry, [each for each in entry.decisions if each.topic != "points"])
    if rests_on_answer and revision != entry.revision:
        raise ConflictError(f"The model answered {entry.label} again since you opened it. Look at its new answer.")


def changed_meanwhile(entry: Entry, decisions: Sequence[Decision]) -> ConflictError:
    """Names whoever last made or took back one of these decisions."""
    acts = [(each.at, each.who) for each in decisions]
    acts += [(each.taken_back_at, each.taken_back_by or "") for each in decisions if each.taken_back_at]
    who = max(acts, default=("", ""))[1] or "Someone"
    return ConflictError(f"{who} changed {entry.label} since you opened it, so nothing was saved. Look again.")


def take_back(change: Change, earlier: int, only: UUID | None = None) -> list[Entry]:
    """Take back an earlier change, or what it decided on one record. Doing so again does nothing."""
    database = change.database
    query = (
        "SELECT record, uid, topic, taken_back_by FROM decisions JOIN records ON records.id = record WHERE change = ?"
    )
    rows = database.execute(query, (earlier,)).fetchall()
    regroups = any(row["topic"] == "photos" for row in rows)  # then only the whole can go, or photos would be lost
    if not (rows := [row for row in rows if regroups or only is None or row["uid"] == str(only)]):
        raise NotFoundError(f"The project has no change {earlier}{' on this record' if only else ''}.")
    standing = list(dict.fromkeys(row["record"] for row in rows if row["taken_back_by"] is None))
    if regroups:
        _check_regrouping_can_go([entry_by_number(database, number) for number in standing], earlier)
    for number in standing:
        query = "UPDATE decisions SET taken_back_by = ? WHERE record = ? AND change = ? AND taken_back_by IS NULL"
        database.execute(query, (change.stored_id(), number, earlier))
        change.settle(number, only_points=all(row["topic"] == "points" for row in rows))
    return [entry_by_number(database, number) for number in dict.fromkeys(row["record"] for row in rows)]


def _check_regrouping_can_go(entries: Collection[Entry], change: int) -> None:
    for entry in entries:
        standing = [each for each in entry.decisions if each.taken_back_at is None]
        groupings = [each.change for each in standing if each.topic == "photos"]
        if groupings[-1] != change:
            raise ConflictError(f"{entry.label} was split or joined again later. Take that back first.")
        if entry.origin.is_split_off and groupings[0] == change and standing[-1].change != change:
            raise ConflictError(f"{entry.label} has later decisions, which would be lost. Join it instead.")
