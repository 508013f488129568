"""A project's copies of its photos, named by content, and the JPEGs made from them for the page."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from wildkey.base.errors import PhotoError
from wildkey.base.files import sync_folder
from wildkey.base.settings import Settings
from wildkey.photos.photo import Photo
from wildkey.project.facts import Place, StoredPhoto

_SUFFIXES = {"JPEG": ".jpg", "MPO": ".jpg", "TIFF": ".tif"}


class PhotoFiles:
    def __init__(self, project: Path) -> None:
        self._project = project

    def path(self, photo: StoredPhoto) -> Path:
        return self._project / self.name(photo)

    def name(self, photo: StoredPhoto) -> str:
        """Relative to the project's folder."""
        return f"photos/{photo.digest[:2]}/{photo.digest}{photo.suffix}"

    def keep(self, photo: Photo) -> StoredPhoto:
        """The copy is on the disk before any record names it."""
        stored = StoredPhoto(
            digest=photo.digest,
            suffix=_SUFFIXES.get(photo.format, f".{photo.format.lower()}"),
            width=photo.size[0],
            height=photo.size[1],
            date=photo.taken,
            taken_at=photo.taken_at,
            place=Place.of(photo.coordinates, photo.coordinate_uncertainty),
        )
        path = self.path(stored)
        if not path.is_file() or path.stat().st_size != len(photo.data):
            write_durably(path, photo.data)
        return stored

    def open(self, photo: StoredPhoto, name: str, limits: Settings) -> Photo:
        """`name` is what errors call it."""
        try:
            return Photo(self.path(photo).read_bytes(), name, limits)
        except OSError as error:
            raise PhotoError(name, f"the project's copy can't be read: {error.strerror}") from None

    def kept_jpeg(self, photo: StoredPhoto, side: int) -> bytes | None:
        try:
            return self._jpeg_path(photo, side).read_bytes()
        except OSError:
            return None

    def keep_jpeg(self, photo: StoredPhoto, side: int, jpeg: bytes) -> None:
        with suppress(OSError):  # it can be made again
            write_durably(self._jpeg_path(photo, side), jpeg)

    def _jpeg_path(self, photo: StoredPhoto, side: int) -> Path:
        return self._project / "thumbnails" / photo.digest[:2] / f"{photo.digest}-{side}.jpg"


def write_durably(path: Path, data: bytes) -> None:
    """Several threads may write one path at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with scratch.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    sync_folder(path.parent)
