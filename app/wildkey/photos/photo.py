"""A photo: checked from its header when opened, decoded upright and in sRGB when needed."""

import base64
import hashlib
import io
import random
from datetime import datetime
from functools import cached_property
from pathlib import Path, PurePath

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from wildkey.base.errors import PhotoError, PhotoTooLargeError
from wildkey.base.settings import Settings
from wildkey.photos import exif, formats
from wildkey.photos.colour import srgb_transform, to_eight_bits, to_srgb
from wildkey.photos.heic import Heic

MIN_SIDE = 48
MAX_ASPECT = 20

_END_OF_JPEG = b"\xff\xd9"
_JPEG_NOISE = random.Random(0).randbytes(1 << 14).replace(b"\xff", b"\x7f")
_TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Photo:
    def __init__(self, data: bytes, name: str, limits: Settings) -> None:
        self.data, self.name = data, name
        _check_bytes(name, len(data), limits)
        picture = _open(data, name, limits)
        self._exif = exif.read(picture)
        if isinstance(picture, Heic):
            self.format, pixels, turns_itself = "HEIC", picture.stored_pixels, picture.turns_itself
        else:
            self.format, pixels = str(picture.format), picture.width * picture.height
            turns_itself = self.format == "TIFF"  # Pillow turns a TIFF upright as it decodes
        self.orientation = 1 if turns_itself else exif.orientation(self._exif)
        self.size = width, height = picture.size[::-1] if self.orientation >= 5 else picture.size
        if pixels > limits.max_photo_pixels:
            raise _too_many_pixels(name, limits)
        if min(self.size) < MIN_SIDE:
            raise PhotoError(name, f"{width} x {height} pixels is too small to judge; each side needs {MIN_SIDE}")
        if max(self.size) > MAX_ASPECT * min(self.size):
            raise PhotoError(name, f"{width} x {height} pixels is too narrow a strip to judge")

        self._stored_pixels = pixels
        self._is_whole_ycc_jpeg = self._shrinks_as_read = False
        self._undecoded: list[Image.Image] = []  # spares the first decoding a second reading of the header
        if isinstance(picture, JpegImageFile):
            is_whole = data.endswith(_END_OF_JPEG)
            self._is_whole_ycc_jpeg = is_whole and picture.mode == "RGB" and not _stores_rgb(picture)
            self._shrinks_as_read = is_whole and not picture.info.get("progressive")
            self._jpeg_profile: bytes | None = picture.info.get("icc_profile")
            self._undecoded.append(picture)

    @classmethod
    def of(cls, source: "PhotoSource", limits: Settings) -> "Photo":
        if isinstance(source, Photo):
            return source
        if isinstance(source, bytes):
            return cls(source, "photo", limits)
        try:
            _check_bytes(str(source), Path(source).stat().st_size, limits)
            return cls(Path(source).read_bytes(), str(source), limits)
        except OSError as error:
            raise PhotoError(str(source), str(error.strerror)) from None

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def taken(self) -> str | None:
        """The day on which the camera says it took the photo, as YYYY-MM-DD."""
        day = exif.day_taken(self._exif)
        return day.isoformat() if day else None

    @property
    def taken_at(self) -> datetime | None:
        """The time on the camera's clock. It has a UTC offset only where the camera states one."""
        return exif.time_taken(self._exif)

    @property
    def coordinates(self) -> tuple[float, float] | None:
        """Latitude and longitude from the camera. Only an explicit request may pass them on."""
        return exif.coordinates(self._exif)

    @property
    def coordinate_uncertainty(self) -> float | None:
        """How far off the camera says that `coordinates` may be, in metres."""
        return exif.coordinate_uncertainty(self._exif)

    @property
    def camera(self) -> str:
        """Tells cameras apart. It is empty where the photo doesn't say which took it."""
        return exif.camera(self._exif)

    def decoding_pixels(self, reduction: int) -> int:
        """How many pixels decoding holds at its peak. Only a whole baseline JPEG shrinks as it is read."""
        return self._stored_pixels // (min(reduction, 8) if self._shrinks_as_read else 1) ** 2

    def image(self, reduction: int = 1) -> Image.Image:
        """The upright sRGB picture, `reduction` times smaller."""
        try:
            image = self._load(reduction)
            profile, nclx = image.info.get("icc_profile"), image.info.get("nclx_profile")
            image = to_eight_bits(image)
        except MemoryError:
            raise
        except Exception:  # decoders raise many kinds on bad bytes
            raise PhotoError(self.name, formats.DAMAGED_CAUSE) from None
        remaining = round(reduction * max(image.size) / max(self.size))
        image = to_srgb(image.reduce(remaining) if remaining > 1 else image, profile, nclx)
        turn = _TURN_UPRIGHT.get(self.orientation)
        return image if turn is None else image.transpose(turn)

    def thumbnail(self, side: int) -> bytes:
        """A JPEG of at most `side` pixels a side, with no metadata."""
        image = self.image(1 << max(0, (max(self.size) // side).bit_length() - 1))
        image.thumbnail((side, side))
        image.info.clear()
        image.save(encoded := io.BytesIO(), "JPEG", quality=82)
        return encoded.getvalue()

    def is_plain_jpeg(self) -> bool:
        """Whether it is a whole JPEG in sRGB, which any decoder reads alike."""
        return self._is_whole_ycc_jpeg and srgb_transform(self._jpeg_profile, "RGB") is None

    def _load(self, reduction: int, ending: bytes = b"") -> Image.Image:
        try:
            image: Image.Image | Heic = self._undecoded.pop()  # atomic, so no two threads get it
        except IndexError:
            image = formats.open_picture(self.data + ending)
        if isinstance(image, Heic):
            return image.decode()
        image.draft(None, (max(1, image.width // reduction), max(1, image.height // reduction)))
        try:
            image.load()
        except OSError:
            if self.format != "JPEG" or ending:
                raise
            # If only the end marker is missing, bytes put before the marker change nothing.
            if len({hash(self._load(1, filler + _END_OF_JPEG).tobytes()) for filler in (b"", _JPEG_NOISE)}) > 1:
                raise
            return self._load(reduction, _END_OF_JPEG)
        return image


PhotoSource = Photo | bytes | str | Path


def jpeg_uri(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def _open(data: bytes, name: str, limits: Settings) -> Image.Image | Heic:
    if formats.has_raw_signature(data):
        raise PhotoError(name, formats.RAW_CAUSE)
    try:
        picture = formats.open_picture(data)
    except Image.DecompressionBombError:
        raise _too_many_pixels(name, limits) from None
    except Exception:  # decoders raise many kinds on bad bytes
        raise PhotoError(name, formats.why_unreadable(data, PurePath(name).suffix.lower())) from None
    if isinstance(picture, Image.Image) and formats.is_raw_tiff(picture):
        raise PhotoError(name, formats.RAW_CAUSE)
    return picture


def _stores_rgb(picture: JpegImageFile) -> bool:
    """Nearly every JPEG stores brightness and colour apart (YCbCr), and a GPU's decoder may take that for granted."""
    return picture.info.get("adobe_transform") == 0 or bytes(layer[0] for layer in picture.layer) == b"RGB"


def _too_many_pixels(name: str, limits: Settings) -> PhotoTooLargeError:
    return PhotoTooLargeError(name, f"the photo is over the limit of {limits.max_photo_pixels / 1e6:g} megapixels")


def _check_bytes(name: str, count: int, limits: Settings) -> None:
    if count == 0:
        raise PhotoError(name, "the file is empty")
    if count > limits.max_photo_bytes:
        raise PhotoTooLargeError(name, f"the file is over the limit of {limits.max_photo_bytes / 1e6:g} MB")
