"""Finding the photos in a folder."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from wildkey.photos.formats import PHOTO_SUFFIXES, RAW_CAUSE, RAW_SUFFIXES, looks_like_photo

PICTURE_ENDING = ".species.jpg"  # of the pictures that Wildkey exports
PROJECT_FILE = "project.sqlite"

# Wildkey's own folders, and the files by which each is known.
_OWN_FOLDERS = {"bundle": {"bundle.json", "MODEL_CARD.md"}, "project": {PROJECT_FILE}}
_SYSTEM_NAMES = frozenset({"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"})


class Walk:
    """The files under a folder. A folder is entered once, however many links lead to it."""

    def __init__(self, root: Path) -> None:
        self.folders: list[Path] = []
        self.ignored: list[str] = []  # not meant as photos
        self.problems: list[str] = []
        self._root = root

    def files(self) -> Iterator[os.DirEntry[str]]:
        entered: dict[Path, Path] = {}
        waiting = deque([self._root])
        while waiting:
            folder = waiting.popleft()
            if (first := entered.setdefault(folder.resolve(), folder)) != folder:
                self.ignored.append(f"{folder}: the same folder as {first}.")
                continue
            for entry in self._entries(folder):
                if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_NAMES:
                    self.ignored.append(f"{Path(entry)}: hidden or made by the system.")
                elif entry.is_symlink() and Path(entry).is_dir():
                    waiting.append(Path(entry))  # links go last, so that a photo is found where it really lies
                elif entry.is_dir(follow_symlinks=False):
                    waiting.appendleft(Path(entry))
                else:
                    yield entry

    def _entries(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self.problems.append(f"{folder}: {error.strerror}.")
            entries = []
        names = {entry.name for entry in entries}
        for kind, files in _OWN_FOLDERS.items():
            if files <= names:
                notes = self.problems if folder == self._root else self.ignored
                notes.append(f"{folder}: this is a Wildkey {kind}, not a folder of photos.")
                return []
        if folder != self._root:
            self.folders.append(folder)
        return entries


class FolderScan(Walk):
    """The photos under a folder, and a line about everything else in it."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.photos: list[Path] = []
        for file in map(Path, self.files()):
            suffix = file.suffix.lower()
            if is_exported_picture(file):
                self.ignored.append(f"{file}: a picture that Wildkey drew.")
            elif suffix in RAW_SUFFIXES:
                self.problems.append(f"{file}: {RAW_CAUSE}.")
            elif suffix in PHOTO_SUFFIXES or (file.is_file() and looks_like_photo(file)):
                self.photos.append(file)
            else:
                self.ignored.append(f"{file}: not a photo.")
        for found in (self.photos, self.folders, self.ignored, self.problems):
            found.sort()


def is_exported_picture(path: Path) -> bool:
    return path.name.lower().endswith(PICTURE_ENDING)
