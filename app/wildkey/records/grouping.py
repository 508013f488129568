"""Splitting a camera card into specimens, by when and where each photo was taken."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from wildkey.base.console import counted
from wildkey.base.errors import PhotoError
from wildkey.base.settings import Settings
from wildkey.photos.photo import Photo
from wildkey.records.places import METRES_A_DEGREE

USUAL_PAUSE = 120.0  # seconds: time enough to turn a fungus over and cut it, and less than a walk to the next
_GPS_DRIFT = 30.0  # metres, beyond the uncertainty that the camera states

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shot:
    path: Path
    time: datetime
    coordinates: tuple[float, float] | None = None
    uncertainty: float = 0.0
    camera: str = ""


@dataclass(frozen=True)
class Grouping:
    limits: Settings
    longest_pause: float = USUAL_PAUSE

    def specimens(self, photos: Iterable[Path]) -> list[list[Path]]:
        """Each camera in each folder is grouped by itself, since two people may take photos at once."""
        shots: dict[tuple[Path, str], list[Shot]] = defaultdict(list)
        alone = []
        for path in photos:
            if shot := self._shot(path):
                shots[path.parent, shot.camera].append(shot)
            else:
                alone.append([path])
        if alone:
            log.warning("%s with no time from the camera can't be grouped.", counted(len(alone), "photo"))
        return [[shot.path for shot in group] for own in shots.values() for group in self.groups(own)] + alone

    def groups(self, shots: Iterable[Shot]) -> list[list[Shot]]:
        """A shot joins the latest group that it follows closely in time and lies near."""
        groups: list[list[Shot]] = []
        recent: list[list[Shot]] = []  # the most recently grown last
        for shot in sorted(shots, key=lambda each: (each.time, each.path)):
            recent = [group for group in recent[-self.limits.max_photos :] if self._is_open(group, shot)]
            at = next((at for at in reversed(range(len(recent))) if _is_near(recent[at], shot)), None)
            group = [] if at is None else recent.pop(at)
            groups += [] if group else [group]
            group.append(shot)
            recent.append(group)
        return groups

    def _is_open(self, group: list[Shot], shot: Shot) -> bool:
        pause = (shot.time - group[-1].time).total_seconds()
        return pause <= self.longest_pause and len(group) < self.limits.max_photos

    def _shot(self, path: Path) -> Shot | None:
        try:
            photo = Photo.of(path, self.limits)
        except PhotoError:  # reported when the photo is answered
            return None
        if photo.taken_at is None:
            return None
        time = photo.taken_at.replace(tzinfo=None)
        return Shot(path, time, photo.coordinates, photo.coordinate_uncertainty or 0, photo.camera)


def _is_near(group: list[Shot], shot: Shot) -> bool:
    """Measured from the group's first fix, so that a slow walk doesn't chain into one specimen."""
    first = next((each for each in group if each.coordinates), None)
    if not (first and first.coordinates and shot.coordinates):
        return True
    north, east = (ours - theirs for ours, theirs in zip(shot.coordinates, first.coordinates, strict=True))
    east = math.remainder(east, 360) * math.cos(math.radians(shot.coordinates[0]))
    return math.hypot(north, east) * METRES_A_DEGREE <= _GPS_DRIFT + max(first.uncertainty, shot.uncertainty)
