"""Bringing a saved run into a project, with its checks, and with those of its photos that can be found."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PureWindowsPath

from wildkey.base.errors import InputError
from wildkey.base.files import file_sha256
from wildkey.cover.answer import CoverAnswer
from wildkey.fungi.answer import FungiAnswer
from wildkey.photos.finding import FolderScan
from wildkey.photos.photo import Photo
from wildkey.photos.regions import Point, Region
from wildkey.photos.table_paths import PhotoFinder
from wildkey.plots.answer import PlotAnswer
from wildkey.project.facts import NamedPhoto
from wildkey.project.intake import Arrival, Intake
from wildkey.records.record import CoverRecord, PlotRecord, Record, as_plot
from wildkey.records.saved_run import SavedRun
from wildkey.records.table_photos import within_folder

RUN_SUFFIXES = (".jsonl", ".json")


class RunArrivals:
    """Photos are looked for in `folder`, or else where the run says and beside it.

    With `confined`, the run can name no file outside the folder.
    """

    def __init__(self, run: SavedRun, folder: Path | None, intake: Intake, *, confined: bool = False) -> None:
        self.run, self.intake, self._folder, self._confined = run, intake, folder, confined
        self._finder = PhotoFinder(run.path, folder)
        self.without_photos: list[str] = []
        self.paths_used: set[Path] = set()

    def __iter__(self) -> Iterator[Arrival]:
        for saved in self.run:
            record = as_plot(saved) if isinstance(saved, CoverRecord) else saved
            if isinstance(record.answer, FungiAnswer) and not record.answer.predictions:
                raise InputError(f"{self.run.path}: the answer for {record.id} names no species.")
            names = record.filenames if len(record.filenames) == len(record.photo_hashes) else []
            name_of = {digest: names[at] if names else digest[:12] for at, digest in enumerate(record.photo_hashes)}
            files = {}
            for name, photo in self._photos(record):
                files[photo.digest] = self.intake.project.photos.keep(photo)
                name_of[photo.digest] = name or name_of[photo.digest]
                self.paths_used.add(Path(photo.name))
            if len(files) < max(len(name_of), 1):
                self.without_photos.append(record.id)
            photos = [NamedPhoto(digest=digest, filename=name) for digest, name in name_of.items()]
            yield Arrival(record, photos, list(files.values()), _frame(record))

    def _photos(self, record: Record) -> Iterator[tuple[str | None, Photo]]:
        """By name, and then by content. Cameras reuse file names, so a file must also be what the run says of it."""
        wanted = set(record.photo_hashes)
        for name in record.filenames:
            for photo in filter(None, map(self._open, self._places(name))):
                if photo.digest in wanted if record.photo_hashes else self._is_plausible(photo, name, record):
                    wanted.discard(photo.digest)
                    yield name, photo
                    break
        renamed = (self._by_content.get(digest) for digest in wanted)
        yield from ((None, photo) for photo in map(self._open, filter(None, renamed)) if photo)

    def _places(self, name: str) -> Iterator[Path]:
        if self._folder is None:
            yield Path(name)
        with suppress(InputError):
            yield Path(self._finder.find(within_folder(name) if self._confined else name))

    def _open(self, path: Path) -> Photo | None:
        try:
            return Photo.of(path, self.intake.limits)
        except (InputError, ValueError):
            return None

    def _is_plausible(self, photo: Photo, name: str, record: Record) -> bool:
        """Where the run has two files of one name, only their folders tell them apart."""
        given = PureWindowsPath(name.casefold())
        is_in_its_folder = Path(photo.name).absolute().parent.name.casefold() == given.parent.name
        return _could_be(photo, record) and (is_in_its_folder or self._uses_of_name[given.name] == 1)

    @cached_property
    def _uses_of_name(self) -> Counter[str]:
        paths = {name.casefold() for record in self.run for name in record.filenames}
        return Counter(PureWindowsPath(path).name for path in paths)

    @cached_property
    def _by_content(self) -> dict[str, Path]:
        return {file_sha256(path): path for path in FolderScan(self._folder).photos} if self._folder else {}


def _framed_answer(record: Record) -> PlotAnswer | CoverAnswer | None:
    return next(iter(record.answers), None) if isinstance(record, PlotRecord) else None


def _could_be(photo: Photo, record: Record) -> bool:
    """For a run that holds no hashes. A date from a table says nothing about the camera's."""
    if answer := _framed_answer(record):
        return (photo.size, photo.taken) == ((answer.width, answer.height), answer.taken)
    return bool(record.columns) or len(record.filenames) > 1 or photo.taken == record.date


def _frame(record: Record) -> list[Point] | None:
    if (answer := _framed_answer(record)) is None:
        return None
    whole = Region.from_box((0, 0, answer.width, answer.height)).corners
    return None if set(answer.corners) == set(whole) else answer.corners
