"""Labelled points, and where they lie in their photo. It needs no torch."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from wildkey.base.console import counted
from wildkey.base.errors import InputError
from wildkey.photos.photo import Photo
from wildkey.taxonomy.names import fold, refuse_if_too_long, tidy

_MOST_STRAYS = 0.05  # the share of a photo's points that may lie outside it, as slips of the hand
_ENOUGH_TO_FILL, _LEAST_FILLED = 40, 0.55  # so many random points reach further across or down the photo than this
# For each EXIF orientation: whether x and y swap, and whether each is then counted from the other edge.
_TURNS = {
    2: (False, True, False), 3: (False, True, True), 4: (False, False, True),
    5: (True, False, False), 6: (True, True, False), 7: (True, True, True), 8: (True, False, True),
}  # fmt: skip

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class LabelledPoint:
    """`x` and `y` are in the upright photo's pixels, from 0 at its top left.

    A `random` point fell by chance, and so tells about percentages. Any other is a click, which a person placed.
    With None, it counts as random unless the points clearly aren't.
    """

    x: float
    y: float
    label: str
    random: bool | None = True

    def __post_init__(self) -> None:
        checked_label(self.label)


def checked_label(label: str) -> str:
    refuse_if_too_long(label)
    if not label.strip():
        raise InputError("A label is empty.")
    return label


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """Equal for labels that differ only in letter case, accents, spacing or a final full stop."""
    return fold(tidy(label)).removesuffix(".")


@dataclass(frozen=True)
class GivenPoints:
    """One photo's points as a user gave them. With `as_stored`, they ignore the turn that its EXIF asks for."""

    points: Sequence[LabelledPoint]
    as_stored: bool = False

    def in_photo(self, photo: Photo, *, is_framed: bool) -> list[LabelledPoint]:
        """The distinct points that lie in the upright photo. They are refused if they seem meant for another."""
        given, (width, height) = self._distinct(photo), photo.size
        readings = [given, [_turned_upright(point, photo) for point in given]][:: -1 if self.as_stored else 1]
        usual, other = (
            [each for each in points if -1 < each.x <= width and -1 < each.y <= height] for points in readings
        )
        if len(usual) == len(given) or len(other) < len(given):
            inside = usual
        else:
            inside, way = other, "upright" if self.as_stored else "as it is stored, before its EXIF turn"
            log.warning("%s: its points fit the photo only %s, and are read so.", photo.name, way)
        if strays := len(given) - len(inside):
            cause = f"{strays} of its {counted(len(given), 'point')} lie outside the photo's {width} x {height} pixels"
            if strays > max(1, _MOST_STRAYS * len(given)) or not inside:
                raise InputError(f"{cause}. Were they made on a larger copy, or are x and y swapped?")
            log.warning("%s: %s, and are left out.", photo.name, cause)
        random = [point for point in inside if point.random is not False]
        reach = max((max(point.x / width, point.y / height) for point in random), default=1)
        if not is_framed and len(random) >= _ENOUGH_TO_FILL and reach < _LEAST_FILLED:
            raise InputError(
                f"its points all lie in the top left of the photo's {width} x {height} pixels. "
                "Were they made on a smaller copy? If the plot lies there, give its corners."
            )
        return inside

    def _distinct(self, photo: Photo) -> list[LabelledPoint]:
        """Of two in one place the later counts, so that a row can correct another. A click leaves a random point."""
        latest = {(point.x, point.y, point.random is False): point for point in self.points}
        labels = {(point.x, point.y, point.random is False, label_key(point.label)) for point in self.points}
        if disputed := len(labels) - len(latest):
            log.warning("%s has %s with several labels. The last one counts.", photo.name, counted(disputed, "point"))
        return list(latest.values())


def _turned_upright(point: LabelledPoint, photo: Photo) -> LabelledPoint:
    is_swapped, from_right, from_bottom = _TURNS.get(photo.orientation, (False, False, False))
    (width, height), (x, y) = photo.size, (point.y, point.x) if is_swapped else (point.x, point.y)
    return replace(point, x=width - 1 - x if from_right else x, y=height - 1 - y if from_bottom else y)
