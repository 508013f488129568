"""Storing the models' answers. The pictures inside them are kept apart, since thousands of answers share them."""

import hashlib
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from sqlite3 import Connection
from typing import Generic, TypeVar

from pydantic import BaseModel

from wildkey.cover.answer import CoverAnswer
from wildkey.fungi.answer import FungiAnswer
from wildkey.model.info import ModelInfo, Task
from wildkey.plots.answer import PlotAnswer
from wildkey.project.facts import now

Answer = FungiAnswer | PlotAnswer
Body = TypeVar("Body", bound=BaseModel, covariant=True)


@dataclass(frozen=True)
class Stored(Generic[Body]):
    id: int
    body_type: type[Body]
    basis: str
    model: str
    model_version: str
    at: str
    errors: list[str]
    body: bytes | None

    @cached_property
    def answer(self) -> Body | None:
        """Each of its pictures is a digest, until `with_pictures` puts them back."""
        return self.body_type.model_validate_json(zlib.decompress(self.body)) if self.body else None


StoredAnswer = Stored[Answer]
StoredCover = Stored[CoverAnswer]


def read_answers(database: Connection, record: int, kind: Task) -> list[StoredAnswer]:
    """The oldest first."""
    body_type: type[Answer] = FungiAnswer if kind == "fungi" else PlotAnswer
    return _read(database, record, kind, body_type)


def read_cover(database: Connection, record: int) -> StoredCover | None:
    return next(reversed(_read(database, record, "cover", CoverAnswer)), None)


def write_answer(
    database: Connection,
    record: int,
    kind: Task,
    basis: str,
    model: ModelInfo,
    answer: Answer | None,
    errors: Sequence[str],
) -> None:
    def keep(uri: str) -> str:
        digest = hashlib.sha256(uri.encode()).hexdigest()[:32]
        database.execute("INSERT OR IGNORE INTO pictures VALUES (?, ?)", (digest, uri))
        return digest

    database.execute("UPDATE records SET revision = revision + 1 WHERE id = ?", (record,))
    _insert(database, record, kind, basis, model, answer and _with_each_picture(answer, keep), errors)


def write_cover(
    database: Connection, record: int, basis: str, model: ModelInfo, answer: CoverAnswer | None, errors: Sequence[str]
) -> None:
    """It replaces the one before: a cover model changes with every point, and no decision rests on its answer."""
    database.execute("DELETE FROM answers WHERE record = ? AND kind = 'cover'", (record,))
    _insert(database, record, "cover", basis, model, answer and answer.model_copy(update={"preview": None}), errors)


def _read(database: Connection, record: int, kind: Task, body_type: type[Body]) -> list[Stored[Body]]:
    query = "SELECT id, basis, model, model_version, at, errors, body FROM answers WHERE record = ? AND kind = ?"
    return [
        Stored(number, body_type, basis, model, version, at, json.loads(errors), body)
        for number, basis, model, version, at, errors, body in database.execute(f"{query} ORDER BY id", (record, kind))
    ]


def _insert(
    database: Connection,
    record: int,
    kind: Task,
    basis: str,
    model: ModelInfo,
    answer: BaseModel | None,
    errors: Sequence[str],
) -> None:
    body = zlib.compress(answer.model_dump_json().encode()) if answer else None
    row = record, kind, basis, model.name, model.version, now(), json.dumps(errors), body
    database.execute("INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def with_pictures(database: Connection, answer: Answer) -> Answer:
    def find(digest: str) -> str:
        return database.execute("SELECT uri FROM pictures WHERE digest = ?", (digest,)).fetchone()[0]

    return _with_each_picture(answer, find)


def _with_each_picture(answer: Answer, change: Callable[[str], str]) -> Answer:
    if isinstance(answer, PlotAnswer):
        return answer.model_copy(update={"preview": answer.preview and change(answer.preview)})
    predictions = list(answer.predictions)
    for at, each in enumerate(predictions):
        if any(photo.thumbnail for photo in each.evidence):
            evidence = [
                photo.model_copy(update={"thumbnail": photo.thumbnail and change(photo.thumbnail)})
                for photo in each.evidence
            ]
            predictions[at] = each.model_copy(update={"evidence": evidence})
    return answer.model_copy(update={"predictions": predictions})
