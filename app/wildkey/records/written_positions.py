"""Positions that people write into a site's name, a note or another cell."""

import re

_DECIMAL_PAIR = r"-?\d{1,3}[.,]\d{3,}\D{1,6}\d{1,3}[.,]\d{3,}"
_MINUTE_MARK = "['\N{PRIME}\N{RIGHT SINGLE QUOTATION MARK}\N{ACUTE ACCENT}]"
_SECONDS = r""" ?\d\d?(?:[.,]\d+)?(?: ?(?:["″”]|''))?"""
# One half of a pair: 55°07'24.4" or 55° 07.407. A slope of "15° 20 m up" has no minutes.
_MINUTES = rf"\d{{1,3}} ?[°º˚] ?\d\d?(?:(?:[.,]\d+)? ?{_MINUTE_MARK}(?:{_SECONDS})?|[.,]\d\d+)"
_UTM = r"\b\d{1,2} ?[C-X] {1,3}0?\d{6}\b\D{1,6}\d{7}\b"

# A specimen's number can look like those below, so only prose is searched for them.
_EASTING_AND_NORTHING = r"(?:\d{5} ?\d{5}|\d{4} ?\d{4}|\d{3} ?\d{3})\b"
_BRITISH_OR_IRISH = rf"\b(?:[HNOST][A-HJ-Z] ?|[A-HJ-Z] ){_EASTING_AND_NORTHING}"
_MGRS = rf"\b\d{{1,2}} ?[C-X] ?[A-HJ-NP-Z]{{2}} ?{_EASTING_AND_NORTHING}"
# Most national grids give two numbers of metres, such as 2'600'000 / 1'200'000 or N 6580822, E 674032.
_GROUPING = "[ .,'\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}]?"
_METRES = rf"(?:(?:\d{_GROUPING})?\d{{3}}|\d\d){_GROUPING}\d{{3}}(?:[.,]\d{{1,3}})?"
_BETWEEN = r"(?:[\s,;:/=]|[mENOWXYRHxy]){1,10}"
_METRE_PAIR = rf"(?<![\d_-]){_METRES}{_BETWEEN}{_METRES}(?![\d_])"
_FINNISH = r"\b[67]\d{3,6}:3\d{3,6}\b"
_PLUS_CODE = r"\b[2-9CFGHJMPQRVWX]{4,8}\+[2-9CFGHJMPQRVWX]{2,3}\b"
_THREE_WORDS = r"///\w+\.\w+\.\w+"

POSITION = re.compile(f"{_DECIMAL_PAIR}|{_MINUTES}|{_UTM}")
_POSITION_IN_PROSE = re.compile(
    "|".join([_UTM, _METRE_PAIR, POSITION.pattern, _MGRS, _BRITISH_OR_IRISH, _FINNISH, _PLUS_CODE, _THREE_WORDS])
)


def without_positions(prose: str) -> str:
    return _POSITION_IN_PROSE.sub("[position withheld]", prose)
