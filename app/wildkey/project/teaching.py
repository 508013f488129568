"""What teaching a fungi bundle and teaching a plants bundle share."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection

from wildkey.base.errors import InputError
from wildkey.engine.engine import Engine
from wildkey.engine.parallel import map_threads
from wildkey.model.bundle import Bundle
from wildkey.model.heads.base import Trainer
from wildkey.project.answering import Answerer
from wildkey.project.answers import Answer
from wildkey.project.entries import Entry, entry_by_number
from wildkey.project.facts import Kind
from wildkey.project.store import Project
from wildkey.project.work import Track
from wildkey.records.tasks import MODEL_OF

_ONE_HELD_OUT_IN = 5


class NothingToLearnError(InputError):
    """The model already holds all that the checked records can teach."""


@dataclass(frozen=True)
class Teacher:
    project: Project
    engine: Engine
    track: Track
    thumbnails: bool = False
    trainer: Trainer | None = None

    def teachers(self, kind: Kind) -> list[Entry]:
        with self.project.reading() as database:
            return [entry_by_number(database, number) for number in teaching_records(database, kind)]

    def answers(self, bundle: Bundle, entries: Sequence[Entry], description: str) -> list[Answer | None]:
        model = MODEL_OF[bundle.recipe.task](bundle, self.engine)
        records = map_threads(Answerer(self.project, model, model.info).look, entries, self.engine.jobs_at_once)
        return [record.answer for record in self.track(records, len(entries), description)]


def teaching_records(database: Connection, kind: Kind) -> list[int]:
    query = "SELECT record FROM summaries WHERE kind = ? AND teaches ORDER BY record"
    return [number for (number,) in database.execute(query, (kind,))]


def is_drawn_for_testing(name: object) -> bool:
    """By chance, and the same in every lesson."""
    return int.from_bytes(hashlib.sha256(str(name).encode()).digest()[:8]) % _ONE_HELD_OUT_IN == 0
