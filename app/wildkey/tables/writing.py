"""Writing tables that spreadsheets open safely."""

import csv
import re
from collections.abc import Container, Iterable, Sequence
from itertools import chain, count
from typing import TextIO

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_HARMLESS = re.compile(r"-?\d+(\.\d+)?|\+")  # a lone plus is a Braun-Blanquet code


def write_table(file: TextIO, headings: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write CSV in which no cell is a formula."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(as_text, headings))
    writer.writerows(map(as_text, row) for row in rows)


def as_text(value: object) -> str:
    """A cell that a spreadsheet won't run. The reader takes the guard off again."""
    if value is None:
        return ""
    text = str(value).lower() if value is True or value is False else str(value)
    if text[:1].isalnum():  # as in nearly every cell
        return text
    return f"'{text}" if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def without_guard(text: str) -> str:
    return text[1:] if text[:1] == "'" and _FORMULA.match(text, 1) else text


def unused_name(name: str, taken: Container[str]) -> str:
    return next(free for free in chain([name], (f"{name}_{n}" for n in count(2))) if free not in taken)
