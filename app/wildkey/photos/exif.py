"""What the camera noted about a photo: which way is up, and when and where it was taken.

A damaged note counts as missing.
"""

import math
import re
import struct
from contextlib import suppress
from datetime import date, datetime, tzinfo

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from wildkey.photos.heic import Heic

# What Pillow raises on damaged Exif, and what a missing tag or one of another type raises here.
_DAMAGE = (ArithmeticError, LookupError, OSError, SyntaxError, TypeError, ValueError, struct.error)

_NORTH_SOUTH = {"N": 1, "NORTH": 1, "S": -1, "SOUTH": -1}
_EAST_WEST = {"E": 1, "EAST": 1, "W": -1, "WEST": -1}


def read(picture: Image.Image | Heic) -> Image.Exif:
    with suppress(*_DAMAGE):
        if isinstance(picture, Image.Image):
            return Image.Image.getexif(picture)  # PNG's own method decodes the picture
        exif = Image.Exif()
        exif.load(picture.exif)
        return exif
    return Image.Exif()


def orientation(exif: Image.Exif) -> int:
    """From 1, which is upright, to 8. From 5 on, width and height change places."""
    with suppress(*_DAMAGE):
        if (stated := exif[Base.Orientation]) in range(1, 9):
            return int(stated)
    return 1


def day_taken(exif: Image.Exif) -> date | None:
    with suppress(*_DAMAGE):
        year, month, day = _stamp(exif)[:3]
        return date(year, month, day)
    return None


def time_taken(exif: Image.Exif) -> datetime | None:
    with suppress(*_DAMAGE):
        year, month, day, hour, minute, second = _stamp(exif)[:6]
        tags = exif.get_ifd(IFD.Exif)
        fraction = _text(tags.get(Base.SubsecTimeOriginal))
        microsecond = int(fraction[:6].ljust(6, "0")) if fraction.isdecimal() else 0
        return datetime(year, month, day, hour, minute, second, microsecond, _zone(tags.get(Base.OffsetTimeOriginal)))
    return None


def coordinates(exif: Image.Exif) -> tuple[float, float] | None:
    """Latitude and longitude in degrees. Without both hemispheres, the place is unknown."""
    with suppress(*_DAMAGE):
        gps = exif.get_ifd(IFD.GPSInfo)
        latitude = _degrees(gps[GPS.GPSLatitude], _NORTH_SOUTH[_text(gps[GPS.GPSLatitudeRef]).upper()])
        longitude = _degrees(gps[GPS.GPSLongitude], _EAST_WEST[_text(gps[GPS.GPSLongitudeRef]).upper()])
        if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):  # cameras with no fix write 0, 0
            return round(latitude, 6), round(longitude, 6)
    return None


def coordinate_uncertainty(exif: Image.Exif) -> float | None:
    with suppress(*_DAMAGE):
        metres = float(exif.get_ifd(IFD.GPSInfo)[GPS.GPSHPositioningError])
        if 0 < metres < math.inf and coordinates(exif):
            return metres
    return None


def camera(exif: Image.Exif) -> str:
    """Make, model and serial number, as far as they are stated."""
    with suppress(*_DAMAGE):
        notes = exif.get(Base.Make), exif.get(Base.Model), exif.get_ifd(IFD.Exif).get(Base.BodySerialNumber)
        return " ".join(filter(None, map(_text, notes)))
    return ""


def _stamp(exif: Image.Exif) -> list[int]:
    """The numbers from year to second, as far as they are filled in."""
    stamp = _text(exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal])
    return [int(number) for number in re.findall(r"\d+", stamp)] if re.match(r"\d{4}\D", stamp) else []


def _zone(offset: object) -> tzinfo | None:
    with suppress(ValueError):
        return datetime.strptime(_text(offset), "%z").tzinfo
    return None


def _degrees(angle: IFDRational | tuple[IFDRational, ...], sign: int) -> float:
    """From degrees, minutes and seconds. Some programs give a southern or western angle a minus sign too."""
    parts = [float(part) for part in (angle if isinstance(angle, tuple) else [angle])]
    if sign > 0 and min(parts) < 0:
        raise ValueError("the sign contradicts the hemisphere")
    return sign * sum(abs(part) / 60**place for place, part in enumerate(parts))


def _text(value: object) -> str:
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return text.strip("\0 ") if isinstance(text, str) else ""
