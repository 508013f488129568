"""The photos that a table's rows name: by file name, by web address, or by the id of their record or plot."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from wildkey.base.errors import PhotoError
from wildkey.photos.table_paths import PhotoFinder, official_tables
from wildkey.tables import MissingColumnsError, Row, Table, TableFile, TableOptions
from wildkey.tables.gbif import occurrence_table, with_multimedia
from wildkey.tables.headings import Origin

_WEB = ("http://", "https://")
_BETWEEN_PHOTOS = re.compile(r"[;|]|[, ](?=https?://)")
# iNaturalist gives every photo one of these names, in a folder named after the photo's id.
_SIZE_NAMES = frozenset("original large medium small thumb square".split())
_EXPORTS = (Origin.GBIF, Origin.INATURALIST, Origin.MUSHROOM_OBSERVER)


def tables_in(source: Path, *, test: bool) -> list[Path]:
    """The tables of a FungiCLEF, PlantCLEF or GBIF download, if `source` is one."""
    if occurrences := occurrence_table(source):
        return [occurrences]
    return official_tables(source, test=test) if source.is_dir() else []


def open_photo_table(path: Path, *required: str, options: TableOptions) -> Table:
    """A table with a `filename` column, or an export whose photos go by the ids of its records."""
    file = TableFile(path, options)
    try:
        return file.table("filename", *required)
    except MissingColumnsError as missing:
        try:
            table = file.table("observation_id", *required)
        except MissingColumnsError:
            raise missing from None
        if table.header.origin not in _EXPORTS:
            raise
    return with_multimedia(table, options) if occurrence_table(path) else table


def is_web_address(text: str) -> bool:
    return text[:8].lower().startswith(_WEB)


class TablePhotos:
    """Nothing is downloaded: a web address stands for the file that the user saved from it."""

    def __init__(self, table: Path, folder: Path | None, *, confined: bool = False) -> None:
        self._finder, self._is_confined = PhotoFinder(table, folder), confined
        self._address_of: dict[str, str] = {}

    def names(self, row: Row) -> list[str]:
        """With no `filename` column, photos are named after their record or plot."""
        if not (cell := row["filename"]):
            if row.has("filename"):
                return []
            columns = ("observation_id",) if row.header.origin in _EXPORTS else ("quadrat_id", "plot_id")
            return [name for name in map(row.identifier, columns) if name][:1]
        if not _BETWEEN_PHOTOS.search(cell) or (not is_web_address(cell) and self._exists(cell)):
            return [cell]
        return [name for name in map(str.strip, _BETWEEN_PHOTOS.split(cell)) if name]

    def find(self, name: str, row: Row) -> str:
        if not is_web_address(name):
            return self._find(name)
        saved_names = list(_saved_names(name, row))
        for saved in filter(self._exists, saved_names):
            path = self._find(saved)
            if self._address_of.setdefault(path, name) != name:
                raise PhotoError(name, f"{path} already stands for {self._address_of[path]}")
            return path
        raise PhotoError(name, f"save this photo beside the table or under --photos, as {saved_names[0]}")

    def _find(self, name: str) -> str:
        return self._finder.find(within_folder(name) if self._is_confined else name)

    def _exists(self, name: str) -> bool:
        try:
            return bool(self._find(name))
        except PhotoError:
            return False


def within_folder(name: str) -> str:
    """The path without whatever could lead out of the folder that it is looked for in."""
    return "/".join(part for part in re.split(r"[/\\]", name) if part.strip(". ") and ":" not in part)


def _saved_names(address: str, row: Row) -> Iterator[str]:
    path = PurePosixPath(unquote(re.split(r"[?#]", address, maxsplit=1)[0]))
    if path.stem.lower() in _SIZE_NAMES:
        yield from (f"{path.parent.name}{path.suffix}", path.parent.name, f"{path.parent.name}/{path.name}")
    else:
        yield path.name
    if observation := row.identifier("observation_id"):
        yield observation
