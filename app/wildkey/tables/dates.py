"""Dates as people type them, never guessed. Each becomes ISO 8601 text: a day, a month, a year or a range."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from wildkey.tables.headings import squeeze
from wildkey.tables.options import DateOrder
from wildkey.tables.rows import Row

_LONGEST_DATE = 100
_NO_DATE = frozenset({"", "-", "?", "unknown"})
_TIME = re.compile(r"(T|,? |_)\d{1,2}:\d\d.*$|T\d{2,6}Z?$")
_ISO_START = re.compile(r"\d{4}(-\d\d){0,2}(T[\d:.+Z-]+)?")
_GEODETIC_DATUM = re.compile(r"WGS|EPSG|ETRS|NAD|GDA|OSGB|ED ?50", re.IGNORECASE)  # `datum` is also German for date
_SERIAL = re.compile(r"([1-5]\d{4})([.,]\d+)?")  # a spreadsheet's count of days, from 1927 to 2064
_SERIAL_ZERO = date(1899, 12, 30)
_FILLERS = re.compile(r"(?<=\d)(st|nd|rd|th|er)\b|\b(of|de|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?)\b")
# In Roman numerals, English, German, French, Spanish, Italian, Dutch and the Scandinavian languages.
_MONTH_NAMES = (
    "i jan january januar janner janv janvier ene enero gen gennaio januari",
    "ii feb february februar fev fevr fevrier febrero febbraio februari",
    "iii mar march marz mrz mars marzo mrt maart marts",
    "iv apr april avr avril abr abril aprile",
    "v may mai mayo mag maggio mei maj",
    "vi jun june juni juin junio giu giugno",
    "vii jul july juli juil juillet julio lug luglio",
    "viii aug august aout ago agosto augustus augusti",
    "ix sep sept september septembre septiembre set settembre",
    "x oct october okt oktober octobre octubre ott ottobre",
    "xi nov november novembre noviembre",
    "xii dec december dez dezember decembre dic diciembre dicembre des desember",
)
_MONTHS = {name: str(month) for month, names in enumerate(_MONTH_NAMES, start=1) for name in names.split()}


@dataclass
class DateColumn:
    """What each different text in a column of dates means. Whether the day comes first is decided for them all."""

    iso: dict[str, str] = field(default_factory=dict)
    causes: dict[str, str] = field(default_factory=dict)  # why each other text can't be read

    @classmethod
    def of(cls, texts: Iterable[str], stated: DateOrder | None = None) -> "DateColumn":
        column = cls()
        orders = [stated] if stated else list(DateOrder)
        readings = {
            text: {order: day for order in orders if (day := _parse(text, order, year_is_last=bool(stated)))}
            for text in dict.fromkeys(texts)
            if text.casefold() not in _NO_DATE
        }
        possible = [order for order in orders if all(order in days for days in readings.values() if days)]
        unclear = {text for text, days in readings.items() if len(days) < len(orders) or len(set(days.values())) > 1}
        if len(possible) > 1 and all("." in _TIME.sub("", text) for text in unclear if readings[text]):
            possible = [DateOrder.DAY_FIRST]  # nobody writes the month first with dots
        for text, days in readings.items():
            if not days:
                way = f" with --dates {stated.value}" if stated else ""
                column.causes[text] = f"{text[:40]!r} isn't a date{way}; write it as YYYY-MM-DD"
            elif len(possible) == 1 or text not in unclear:
                column.iso[text] = days[(possible or orders)[0]]
            elif possible:
                column.causes[text] = (
                    f"in {text!r}, the day or the month could come first; give --dates day-first or --dates month-first"
                )
            else:
                column.causes[text] = (
                    f"some dates put the day first and others the month, so {text!r} is unclear; write YYYY-MM-DD"
                )
        return column


def read_dates(rows: Sequence[Row], order: DateOrder | None = None) -> list[str | None]:
    """Each row's date. One that can't be read is an error."""
    texts = [date_text(row) for row in rows]
    column = DateColumn.of(texts, order)
    for row, text in zip(rows, texts, strict=True):
        if text in column.causes:
            raise row.error(column.causes[text])
    return [column.iso.get(text) for text in texts]


def date_text(row: Row) -> str:
    """The `date` cell, or else the cells under `year`, `month` and `day` if all three are filled."""
    if (text := row["date"]) and not _GEODETIC_DATUM.match(text):
        return text
    if not row["day"]:
        return ""
    parts = [row[column].removesuffix(".0") for column in ("year", "month", "day")]
    return " ".join(parts) if all(parts) and len(parts[0]) == 4 else ""


def _parse(text: str, order: DateOrder, *, year_is_last: bool) -> str | None:
    if len(text) > _LONGEST_DATE:
        return None
    if serial := _SERIAL.fullmatch(text):
        return (_SERIAL_ZERO + timedelta(days=int(serial[1]))).isoformat()
    start, _, end = text.partition("/")
    if end and "/" not in end and _ISO_START.fullmatch(start) and (len(start) > 4 or len(end) >= 4):
        return _range(_TIME.sub("", start), _TIME.sub("", end))
    if re.match(r"\d\d-\d\d-\d\d\b", text) and not year_is_last:  # either end could be the year
        return None
    return _single(text, order)


def _range(start: str, end: str) -> str | None:
    """ISO 8601 lets the end leave out what it shares with the start, as in 2024-09-15/17."""
    if not _ISO_START.fullmatch(end):
        end = start[: -len(end)] + end
    first, last = _single(start, DateOrder.DAY_FIRST), _single(end, DateOrder.DAY_FIRST)
    if not first or not last or last < first[: len(last)]:
        return None
    return first if first == last else f"{first}/{last}"


def _single(text: str, order: DateOrder) -> str | None:
    text = _FILLERS.sub("", _TIME.sub("", text).casefold())
    parts = [squeeze(part) for part in re.findall(r"\d+|[^\W\d_]+", text)]
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    named = [at for at, part in enumerate(parts) if part in _MONTHS]
    parts = [_MONTHS.get(part, part) for part in parts]
    if not 1 <= len(parts) <= 3 or len(named) > 1 or not all(part.isdecimal() for part in parts):
        return None
    if len(parts[0]) != 4:
        *others, year = parts
        month_is_first = named == [0] or (not named and order is DateOrder.MONTH_FIRST)
        parts = [year, *(others if month_is_first else reversed(others))]
    return _iso(parts) if named != [2] else None


def _iso(parts: list[str]) -> str | None:
    """From a year, perhaps with its month and day. A year of two digits is the latest that isn't in the future."""
    year, month, day = [*map(int, parts), 1, 1][:3]
    if len(parts[0]) == 2 and len(parts) == 3:
        today = date.today()
        year += today.year // 100 * 100
        year -= 100 * ((year, month, day) > (today.year, today.month, today.day))
    if not 1500 <= year <= 2200:
        return None
    try:
        return date(year, month, day).isoformat()[: 1 + 3 * len(parts)]
    except (ValueError, OverflowError):
        return None
