"""Copying a project, also while it is served."""

import hashlib
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from wildkey.base.errors import InputError
from wildkey.base.files import sync_folder
from wildkey.model.info import LOCK, MANIFEST
from wildkey.model.saving import undo_folder
from wildkey.photos.finding import PROJECT_FILE
from wildkey.project.facts import StoredPhoto
from wildkey.project.lessons import MODELS
from wildkey.project.photo_files import PhotoFiles, write_durably
from wildkey.project.store import Project
from wildkey.project.work import Track


def back_up(project: Project, folder: Path, track: Track) -> list[str]:
    """The folder appears only when it is whole. Returns a line for each photo that is missing or damaged."""
    if folder.resolve().is_relative_to(project.folder.resolve()):
        raise InputError(f"{folder} is inside the project. Choose a folder elsewhere.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} isn't empty. Give each backup a new folder.")
    scratch = folder.resolve().with_name(f".{folder.resolve().name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        problems = _copy(project, scratch, track)
        if folder.exists():
            folder.rmdir()
        scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    sync_folder(folder.resolve().parent)
    return problems


def _copy(project: Project, folder: Path, track: Track) -> list[str]:
    """A photo is stored before its record and never changes, so the database's copy names only whole files."""
    with project.reading() as database, closing(sqlite3.connect(folder / PROJECT_FILE)) as copy:
        photos = [StoredPhoto.model_validate_json(facts) for (facts,) in database.execute("SELECT facts FROM photos")]
        database.backup(copy)
    problems, copies = [], PhotoFiles(folder)
    for photo in track(photos, len(photos), "Copying photos"):
        if not (path := project.photos.path(photo)).is_file():
            problems.append(f"{path}: the project's copy is missing.")
            continue
        write_durably(copies.path(photo), data := path.read_bytes())
        if hashlib.sha256(data).hexdigest() != photo.digest:
            problems.append(f"{path}: the project's copy is damaged.")
    for manifest in (project.folder / MODELS).glob(f"*/{MANIFEST}"):
        _copy_bundle(manifest.parent, folder / MODELS / manifest.parent.name)
    return problems


def _copy_bundle(source: Path, target: Path) -> None:
    with FileLock(source / LOCK):
        for original, copy in ((source, target), (undo_folder(source), undo_folder(target))):
            if original.is_dir():
                shutil.copytree(original, copy, ignore=shutil.ignore_patterns(".*"))
