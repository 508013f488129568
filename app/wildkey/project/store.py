"""A project's folder and its database."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from wildkey.base.errors import InputError
from wildkey.photos.finding import PROJECT_FILE
from wildkey.project import format, summaries
from wildkey.project.errors import StorageError
from wildkey.project.photo_files import PhotoFiles

_PRAGMAS = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA cache_size = -32000;"
_SECONDS_TO_WAIT = 120  # for another writer


class Project:
    """Any number of threads and processes may use one project.

    Each transaction has its own connection. Closing the last one folds SQLite's log into `project.sqlite`, so an idle
    project is that one file and its photos.
    """

    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder, self.file = folder, folder / PROJECT_FILE
        self.photos = PhotoFiles(folder)
        if not is_project(folder):
            if not create:
                raise InputError(f"{folder} isn't a project: it has no {PROJECT_FILE}.")
            check_new_folder(folder)
            folder.mkdir(parents=True, exist_ok=True)
            self.file.touch()
        self._bring_up_to_date()

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """The project as it is at one moment. Writers don't wait for it."""
        with self._connected() as database:
            database.execute("BEGIN")
            yield database

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All of the changes are on the disk when the block ends, or none is."""
        with self._connected() as database:
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.execute("COMMIT")

    def _bring_up_to_date(self) -> None:
        with self.reading() as database:
            is_current = format.is_current(database) and summaries.are_current(database)
        if not is_current:
            with self.writing() as database:
                format.migrate(database, str(self.file))
                if not summaries.are_current(database):
                    summaries.rebuild(database)
        with self._connected() as database:
            database.execute("PRAGMA journal_mode = WAL")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        address = f"{self.file.resolve().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, _SECONDS_TO_WAIT, isolation_level=None, uri=True)) as database:
                database.row_factory = sqlite3.Row
                database.executescript(_PRAGMAS)
                yield database
        except sqlite3.DatabaseError as error:
            raise StorageError(f"The project {self.folder.name} can't be used: {error}.") from error


def is_project(folder: Path) -> bool:
    return (folder / PROJECT_FILE).is_file()


def check_new_folder(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and all(map(_is_clutter, folder.iterdir()))):
        raise InputError(f"{folder} exists and isn't a project. Choose a new or empty folder.")


def _is_clutter(entry: Path) -> bool:
    return entry.name.startswith((".", PROJECT_FILE)) or entry.name in ("lost+found", "Thumbs.db", "desktop.ini")
