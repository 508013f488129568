"""Plant cover as surveyors write it: percentages, and the codes of the Braun-Blanquet scale."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from wildkey.tables.rows import parse_flag


class CoverRange(NamedTuple):
    """In percent. `code` is set where the cover was written as a Braun-Blanquet code."""

    percent: float
    low: float
    high: float
    code: str | None = None


# The old scale has 2, and the extended one 2m, 2a and 2b. A code's percentage is the middle of its range, or a
# customary value for the codes up to 2m, which count individuals.
BRAUN_BLANQUET = {
    code: CoverRange(percent, low, high, code)
    for code, percent, low, high in [
        ("r", 0.1, 0, 1), ("+", 0.5, 0, 1), ("1", 2.5, 0, 5), ("2m", 4, 0, 5), ("2a", 8.75, 5, 12.5),
        ("2b", 18.75, 12.5, 25), ("2", 15, 5, 25), ("3", 37.5, 25, 50), ("4", 62.5, 50, 75), ("5", 87.5, 75, 100),
    ]
}  # fmt: skip
_ABSENT = frozenset({".", "-", "\u2013", "\u2014", "\u00b7", "\u2022"})
_NUMBER = r"(\d{1,9}(?:\.\d+)?(?:e[-+]\d\d?)?|\.\d+)"
_PERCENT = re.compile(rf"(<)?{_NUMBER}(?:%?[-\u2013]{_NUMBER})?%?")
_SOCIABILITY = re.compile(r"(?<=.)\.[1-5]$")  # as in `+.2`, where the second figure says how the plants are grouped
# Marks of presence on other scales: DAFOR, Tansley, Londo, Barkman's 1a and 1b, and counts.
_OTHER_SCALES = re.compile(r"l?[dafor]|cd|[sp*]|[rpam][124]|\d[-+abm]|>?\d+(\.\d+)?%?|present")


def parse_cover_range(text: str, *, codes: bool = False) -> CoverRange | None:
    """A zero, a dot or a dash is 0. None for an empty cell or text that is no cover.

    A bare 1 to 5 is a percentage, or with `codes` a Braun-Blanquet code. `uses_codes` tells which from a whole table.
    """
    text = _plain(text)
    if text in _ABSENT:
        return CoverRange(0.0, 0.0, 0.0)
    code = _SOCIABILITY.sub("", text)
    if code in BRAUN_BLANQUET and (codes or not code.isdecimal()):
        return BRAUN_BLANQUET[code]
    if not (percent := _PERCENT.fullmatch(text)):
        return None
    less_than, first, last = percent.groups()
    low, high = (0.0, float(first)) if less_than else sorted((float(first), float(last or first)))
    return CoverRange((low + high) / 2, low, high) if high <= 100 else None


def parse_cover(text: str, *, codes: bool = False) -> float | None:
    """The percentage alone."""
    cover = parse_cover_range(text, codes=codes)
    return cover.percent if cover else None


def uses_codes(cells: Iterable[str]) -> bool:
    """Whether a table's covers are Braun-Blanquet codes: all are codes or absences, and one can't be a percentage."""
    codes = {_SOCIABILITY.sub("", text) for text in map(_plain, cells) if text and parse_cover(text) != 0}
    return codes <= BRAUN_BLANQUET.keys() and not all(code.isdecimal() for code in codes)


def parse_presence(text: str) -> bool | None:
    """Whether a cover on any scale, a count or a yes says that the species is there. None for other text."""
    if (cover := parse_cover(text)) is not None:
        return cover > 0
    if _OTHER_SCALES.fullmatch(_plain(text)):
        return True
    return False if _plain(text) == "absent" else parse_flag(text)


def _plain(text: str) -> str:
    return "".join(text.split()).casefold().replace(",", ".").strip("()")
