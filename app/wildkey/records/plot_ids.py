"""Which records are visits to the same plot. Where the user gave no id, a record's plot is its photo's name."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PureWindowsPath

from wildkey.base.console import some_of
from wildkey.records.details import cells_by_term
from wildkey.records.record import ObservationRecord, PlotRecord, Record
from wildkey.tables.headings import meanings

_ID_HEADINGS = {*meanings("plot_id"), *meanings("quadrat_id")}
# Cameras use their numbers again, so these names say nothing about the plot.
_CAMERA_NAME = re.compile(
    r"(c?img[a-z]?|_mg|_?dsc[a-z]?|pxl|dji|gopr|pict|sam|image|photo)[ _-]?\d+.*|p[\dabc]\d{6}|image", re.IGNORECASE
)
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d")

log = logging.getLogger(__name__)


def plot_name(plot_id: str, filenames: Sequence[str], columns: Mapping[str, str]) -> str | None:
    """None where a record has only a camera's name for its photo. `2025/A1.jpg` is a visit to `A1`."""
    if not is_named_by_photo(plot_id, filenames, columns):
        return plot_id.strip() or None
    stem = PureWindowsPath(filenames[0]).stem
    if _CAMERA_NAME.fullmatch(stem):
        return None
    return stem if _YEAR.search(PureWindowsPath(plot_id).parent.name) else plot_id.strip()


def plot_key(plot_id: str, filenames: Sequence[str], columns: Mapping[str, str]) -> str | None:
    """Equal for the visits to one plot, in whatever letter case its id was typed."""
    name = plot_name(plot_id, filenames, columns)
    return name and name.casefold()


def is_named_by_photo(plot_id: str, filenames: Sequence[str], columns: Mapping[str, str]) -> bool:
    if not filenames or PureWindowsPath(filenames[0]).stem not in (plot_id, PureWindowsPath(plot_id).stem):
        return False
    return _ID_HEADINGS.isdisjoint(cells_by_term(columns))


def natural_order(plot_id: str) -> str:
    """A key for sorting, by which A2 comes before A10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), plot_id)


def with_one_spelling(records: Iterable[Record]) -> Iterator[Record]:
    """Plot ids that differ only in letter case become the first of them."""
    first: dict[str, str] = {}
    respelled: dict[str, None] = {}
    for record in records:
        if not isinstance(record, ObservationRecord):
            spelling = first.setdefault(record.plot_id.strip().casefold(), record.plot_id)
            if spelling != record.plot_id:
                respelled[f"{record.plot_id} as {spelling}"] = None
                record = record.model_copy(update={"plot_id": spelling})
        yield record
    if respelled:
        log.warning(
            "Plot ids that differ only in letter case are one plot, and are written: %s.", some_of([*respelled])
        )


def with_telling_id(record: PlotRecord) -> PlotRecord:
    """An id such as IMG_0412 gives way to the plot and the date."""
    if record.plot_id == record.id or not _CAMERA_NAME.fullmatch(PureWindowsPath(record.id).stem):
        return record
    return record.model_copy(update={"id": "_".join(filter(None, (record.plot_id, record.date)))})
