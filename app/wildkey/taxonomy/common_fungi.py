"""The shipped list of fungi that people photograph, the commonest first. Model-labelled."""

import csv
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from wildkey.taxonomy.checklist import Checklist

COMMON_FUNGI_PATH = Path(__file__).with_name("common_fungi.csv")


@cache
def common_fungi_checklist() -> Checklist:
    return Checklist.read(COMMON_FUNGI_PATH)


@cache
def genera_by_family() -> dict[str, set[str]]:
    """In lower case."""
    genera: dict[str, set[str]] = {}
    for row in _lower_case_rows():
        genera.setdefault(row["family"], set()).add(row["species"].split()[0])
    return genera


@cache
def real_names() -> frozenset[str]:
    """Each genus and binomial on the list, in lower case. Every command needs these, and can't wait for a checklist."""
    rows = _lower_case_rows()
    names = [name.split() for row in rows for name in (row["species"], *row["synonyms"].split(";")) if name]
    return frozenset(" ".join(words[:count]) for words in names for count in (1, 2))


def _lower_case_rows() -> Iterator[dict[str, str]]:
    return csv.DictReader(COMMON_FUNGI_PATH.read_text("utf-8").lower().splitlines())
