"""The tables of `project.sqlite`, and the steps from each format to the next.

A released step never changes. A new format is a new step, with a stored project under tests/projects/.

Much needs no new format. A record's `kind`, an answer's `kind` and a decision's `topic` are open sets, and a reader
passes over those that it doesn't know. A decision may be about one `subject` within its topic, and about one `photo`.
So a species' abundance is a decision with the species as its subject, and a labelled point or box one with a photo.
The labels for points are a row of `about`, and a plot's cover is an answer of the kind `cover`.
"""

import sqlite3
from collections.abc import Sequence

from wildkey.base.errors import InputError

APPLICATION_ID = int.from_bytes(b"Wkey")

_FORMAT_1 = """
CREATE TABLE about (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE photos (
    digest TEXT PRIMARY KEY,  -- the file's SHA-256
    facts TEXT NOT NULL       -- JSON: StoredPhoto
) WITHOUT ROWID;

-- Small pictures that came inside answers, each kept once.
CREATE TABLE pictures (digest TEXT PRIMARY KEY, uri TEXT NOT NULL);

-- The options that records were first answered with, and are answered with again.
CREATE TABLE options (id INTEGER PRIMARY KEY, value TEXT NOT NULL UNIQUE);

CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    origin TEXT NOT NULL,  -- JSON: Origin
    options INTEGER REFERENCES options,
    added_at TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,         -- rises with every answer and decision
    decided_revision INTEGER NOT NULL DEFAULT 0  -- the revision at which a person last changed it
);

-- What models said. A newer answer is a new row.
CREATE TABLE answers (
    id INTEGER PRIMARY KEY,
    record INTEGER NOT NULL REFERENCES records,
    kind TEXT NOT NULL,
    basis TEXT NOT NULL,  -- a hash of the photos and the frame that were answered
    model TEXT NOT NULL,
    model_version TEXT NOT NULL,
    at TEXT NOT NULL,
    errors TEXT NOT NULL,  -- JSON: a list of texts
    body BLOB              -- the answer's JSON, compressed with zlib; NULL if there is none
);
CREATE INDEX answers_of_record ON answers (record, kind);

-- One act of one person, which may decide several things about several records.
CREATE TABLE changes (id INTEGER PRIMARY KEY, who TEXT NOT NULL, at TEXT NOT NULL);

-- What people said. Of those on one record, topic and subject, the last that isn't taken back holds.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    change INTEGER NOT NULL REFERENCES changes,
    record INTEGER NOT NULL REFERENCES records,
    topic TEXT NOT NULL,
    subject TEXT NOT NULL DEFAULT '',
    photo TEXT,
    value TEXT NOT NULL,  -- JSON; null leaves the topic undecided again
    taken_back_by INTEGER REFERENCES changes
);
CREATE INDEX decisions_of_record ON decisions (record);
CREATE INDEX decisions_of_change ON decisions (change);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    request TEXT NOT NULL,  -- JSON: JobRequest
    who TEXT NOT NULL,
    at TEXT NOT NULL,
    state TEXT NOT NULL,
    progress TEXT NOT NULL  -- JSON: Progress
);

-- Each time that a model learned from the project.
CREATE TABLE lessons (
    id INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    who TEXT NOT NULL,
    at TEXT NOT NULL,
    report TEXT NOT NULL,  -- JSON: LessonReport
    taken_back_by INTEGER REFERENCES changes
);
"""

MIGRATIONS: Sequence[str] = (_FORMAT_1,)  # the step at position n leads from format n to n + 1


def is_current(database: sqlite3.Connection) -> bool:
    return _stated(database) == (APPLICATION_ID, len(MIGRATIONS))


def migrate(database: sqlite3.Connection, name: str) -> None:
    """Run it inside a transaction, so that a file is never left between two formats."""
    application, stated = _stated(database)
    is_empty = not database.execute("SELECT 1 FROM sqlite_master").fetchone()
    if application != APPLICATION_ID and not is_empty:
        raise InputError(f"{name} is a database of another program.")
    if stated > len(MIGRATIONS):
        raise InputError(f"{name} has project format {stated}; this Wildkey reads {len(MIGRATIONS)}. Upgrade Wildkey.")
    for step in MIGRATIONS[stated:]:
        run_script(database, step)
    run_script(database, f"PRAGMA application_id = {APPLICATION_ID};\nPRAGMA user_version = {len(MIGRATIONS)};\n")


def run_script(database: sqlite3.Connection, script: str) -> None:
    """Python's own `executescript` would commit the open transaction. Each statement must end its line."""
    for statement in script.split(";\n"):
        database.execute(statement)


def _stated(database: sqlite3.Connection) -> tuple[int, int]:
    application, version = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    return application, version
