"""The photos of saved runs, for a report."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from uuid import UUID

from wildkey.base.errors import InputError
from wildkey.base.settings import Settings
from wildkey.photos.photo import Photo
from wildkey.photos.table_paths import PhotoFinder
from wildkey.records.exports.pictures import preview_jpeg
from wildkey.records.record import VisitRecord, as_plot

_SIDE = 800  # pixels

log = logging.getLogger(__name__)


class RunPhotos:
    """A record's preview, or else its photo: where the run says, beside a run, or in `folder`."""

    def __init__(self, runs: Sequence[Path], folder: Path | None, limits: Settings) -> None:
        self._finders, self._limits = [PhotoFinder(run, folder) for run in runs], limits
        self._previews: dict[UUID | None, bytes] = {}
        self._files: dict[UUID | None, tuple[str, str]] = {}
        self._has_warned = False

    def noting(self, record: VisitRecord) -> VisitRecord:
        if preview := next(filter(None, map(preview_jpeg, as_plot(record).answers)), None):
            self._previews[record.uid] = preview
        elif record.filenames and record.photo_hashes:
            self._files[record.uid] = record.filenames[0], record.photo_hashes[0]
        return record

    def jpeg(self, uid: UUID) -> bytes | None:
        """Cameras reuse file names, so a file must have the content that the run was made from."""
        name, digest = self._files.get(uid, ("", None))
        sources = [self._previews[uid]] if uid in self._previews else self._places(name) if name else []
        for source in sources:
            with suppress(InputError, ValueError):
                photo = Photo.of(source, self._limits)
                if digest in (None, photo.digest):
                    return photo.thumbnail(_SIDE)
        if not self._has_warned:
            self._has_warned = True
            log.warning("Some photos weren't found. Name their folder with --photos, or make the runs with --previews.")
        return None

    def _places(self, name: str) -> Iterator[Path]:
        yield Path(name)
        for finder in self._finders:
            with suppress(InputError):
                yield Path(finder.find(name))
