"""Finding the photos that a table names, also in the folders of the official data sets."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from wildkey.base.errors import InputError, PhotoError
from wildkey.photos.finding import Walk

_FUNGITASTIC_TABLE = re.compile(r"(FungiTastic-\w+)-(Train|Val|Test)", re.IGNORECASE)
_FUNGITASTIC_SIZES = ("fullsize", "720p", "500p", "300p")
_PLANTCLEF_TABLES = {"train": "PlantCLEF*train*metadata*.csv", "test": "PlantCLEF*_test.csv"}

Parts = tuple[str, ...]  # a path's folders and file name, each without its letter case


class PhotoFinder:
    """Finds a table's photos from beside the table, or from `folder`.

    Backslashes and letter case don't matter. A bare name may lie in any subfolder, if only one has it.
    """

    def __init__(self, table: Path, folder: Path | None = None) -> None:
        if folder is not None and not folder.is_dir():
            raise InputError(f"{folder}: there is no such folder.")
        self._given = folder is not None
        self._moved_from: dict[str, str] = {}
        self._root = folder or _fungitastic_folder(table) or table.parent
        self._by_ending: dict[tuple[str, int], dict[Parts, list[str]]] = {}

    def find(self, name: str) -> str:
        name = name.replace("\\", "/")
        if os.path.isfile(direct := os.path.join(self._root, name)):  # noqa: PTH113, PTH118 (millions of rows)
            return direct
        *folders, base = _parts(name) or [""]
        base = next((known for known in (base, f"{base}.jpg", f"{base}.jpeg") if known in self._by_name), base)
        parts = (*folders, base)
        found = self._ending_in(parts)
        if not found and self._given:
            found = self._moved(name, parts)
        if len(found) > 1:
            raise PhotoError(name, f"{found[0]} and {found[1]} both match; name one folder with --photos")
        if not found:
            hint = "" if self._given else "; name the folder with --photos"
            raise PhotoError(name, f"there is no such file under {self._root}{hint}")
        return found[0]

    def _ending_in(self, parts: Parts) -> list[str]:
        """Cameras reuse file names, so the files of one name are indexed by their folders, once for each depth."""
        base, depth = parts[-1], len(parts)
        if (base, depth) not in self._by_ending:
            by_ending = defaultdict(list)
            for path in self._by_name.get(base, []):
                by_ending[_parts(path)[-depth:]].append(path)
            self._by_ending[base, depth] = by_ending
        return self._by_ending[base, depth].get(parts, [])

    def _moved(self, name: str, parts: Parts) -> list[str]:
        """The folder that was given may be any of the folders in the table's path."""
        inner = (parts[start:] for start in range(1, len(parts)))
        found = next((self._by_place[place] for place in inner if place in self._by_place), [])
        if found and self._moved_from.setdefault(found[0], name) != name:
            raise InputError(
                f"{found[0]} could be {self._moved_from[found[0]]} or {name}; give --photos a folder higher up."
            )
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for entry in Walk(self._root).files():
            by_name[_fold(entry.name)].append(entry.path.replace(os.sep, "/"))
        return by_name

    @cached_property
    def _by_place(self) -> dict[Parts, list[str]]:
        """Each file by its path from the root."""
        by_place, root_depth = defaultdict(list), len(_parts(self._root.as_posix()))
        for paths in self._by_name.values():
            for path in paths:
                by_place[_parts(path)[root_depth:]].append(path)
        return by_place


def official_tables(folder: Path, *, test: bool) -> list[Path]:
    """The training or test tables, if `folder` is a FungiCLEF or PlantCLEF download."""
    splits = ("Test",) if test else ("Train", "Val")
    patterns = [f"metadata/FungiTastic-FewShot/FungiTastic-FewShot-{split}.csv" for split in splits]
    patterns.append(_PLANTCLEF_TABLES["test" if test else "train"])
    return [table for pattern in patterns for table in sorted(folder.glob(pattern))]


def _fungitastic_folder(table: Path) -> Path | None:
    if not (named := _FUNGITASTIC_TABLE.fullmatch(table.stem)):
        return None
    roots = table.absolute().parents[:3]
    folders = (root / "images" / named[1] / named[2].lower() / size for root in roots for size in _FUNGITASTIC_SIZES)
    return next((folder for folder in folders if folder.is_dir()), None)


def _parts(path: str) -> Parts:
    return tuple(part for part in _fold(path).split("/") if part not in ("", "."))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
