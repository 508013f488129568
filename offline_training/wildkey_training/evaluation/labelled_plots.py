"""Plots with their true species: from a table, or from a run that a person checked."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from wildkey.base.errors import InputError, PhotoError
from wildkey.cover.answer import kind_of
from wildkey.photos.table_paths import PhotoFinder
from wildkey.records.details import cells_by_term
from wildkey.records.jobs import Job, Jobs
from wildkey.records.record import PlotRecord, read_run
from wildkey.tables import AS_IT_IS, Row, TableOptions
from wildkey.tables.cover import parse_cover
from wildkey.tables.headings import Origin
from wildkey.tables.latin import looks_latin
from wildkey.tables.near_misses import report_near_misses
from wildkey.tables.releves import is_present, read_releves
from wildkey.taxonomy.names import MAX_NAME_LENGTH, name_key
from wildkey.taxonomy.taxa import Taxa, Taxon
from wildkey_training.labels import (
    guesses_left_out,
    is_unchecked_guess,
    is_unmarked,
    names_a_species,
    report_own_checked_column,
    taxon_of,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledPlot:
    job: Job
    plot_id: str
    transect: str
    truth: dict[int, float | None]  # label -> its share of the area, if given


@dataclass
class LabelledPlots:
    """`taxa` starts as the bundle's. Species that the bundle lacks get labels after its own."""

    taxa: Taxa
    plots: list[LabelledPlot] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, sources: Sequence[Path], known: Taxa, options: TableOptions = AS_IT_IS) -> "LabelledPlots":
        labelled = cls(known.copy())
        for source in sources:
            (labelled._add_run if source.suffix.lower() == ".jsonl" else labelled._add_table)(source, options)
        if not labelled.plots:
            raise InputError(f"Found no labelled or checked plot in {', '.join(map(str, sources))}.")
        return labelled

    def _add_table(self, table: Path, options: TableOptions) -> None:
        jobs = Jobs(options)
        jobs.add_plots([table], lambda file: read_releves(file, self._is_name))
        self.problems += jobs.problems
        header, earlier, guesses = jobs.jobs[0].rows[0].header, len(self.plots), 0
        report_near_misses(header, ["transect", "area_share", "cover"])
        for job in jobs.jobs:
            assert isinstance(job.record, PlotRecord)
            if unchecked := sum(map(is_unchecked_guess, job.rows)):
                guesses += unchecked
                if unchecked < len(job.rows):  # the rest are no whole list, and would make right answers look wrong
                    self.problems.append(f"{job.rows[0].place}: only some rows of {job.record.id} are checked.")
                continue
            transect = next(filter(None, (row["transect"].casefold() for row in job.rows)), job.record.plot_id)
            self.plots.append(LabelledPlot(job, job.record.plot_id, transect, self._truth(job.rows)))
        if guesses and len(self.plots) == earlier:
            raise InputError(" ".join([guesses_left_out(header, guesses), *self.problems[:3]]))
        if guesses:
            log.warning("%s", guesses_left_out(header, guesses))
        report_own_checked_column(table, sum(is_unmarked(row) for job in jobs.jobs for row in job.rows))

    def _truth(self, rows: list[Row]) -> dict[int, float | None]:
        """A species may have several rows, one for each layer. Their shares add up."""
        truth: dict[int, float | None] = {}
        for row in rows:
            if row["cover_source"] == "model" and kind_of(row.species) == "group":  # such as a cover model's moss
                continue
            if names_a_species(row) and is_present(row) and (share := _area_share(row)) != 0:
                label = self._label(taxon_of(row))
                shares = [part for part in (truth.get(label), share) if part is not None]
                truth[label] = min(sum(shares), 1) if shares else None
        return truth

    def _is_name(self, label: str) -> bool:
        """A bundle's own names count, whatever they look like."""
        is_short = 0 < len(label) <= MAX_NAME_LENGTH and not label.isdecimal()
        return looks_latin(label) or (is_short and name_key(label) in self._known_names)

    @cached_property
    def _known_names(self) -> set[str]:
        return {name_key(taxon.species) for taxon in self.taxa}

    def _add_run(self, run: Path, options: TableOptions) -> None:
        finder = PhotoFinder(run, options.photos)
        for record in read_run(run):
            if not isinstance(record, PlotRecord) or record.checked is None:
                continue
            try:
                path = finder.find(record.filenames[0])
            except PhotoError as error:
                self.problems.append(str(error))
                continue
            corners = record.answer.corners if record.answer else None
            job = Job(record.model_copy(update={"answer": None, "errors": []}), [path], corners)
            transect = cells_by_term(record.columns).get("transect", "").casefold()
            truth: dict[int, float | None] = dict.fromkeys(map(self._label, record.checked))
            self.plots.append(LabelledPlot(job, record.plot_id, transect or record.plot_id, truth))

    def _label(self, taxon: Taxon) -> int:
        return self.taxa.include(taxon.model_copy(update={"taxon_id": None}))


def _area_share(row: Row) -> float | None:
    if not (cell := row["area_share"]) or row.header.origin is Origin.WILDKEY:  # whose shares are the model's own
        return None
    if parse_cover(cell) == 0:
        return 0
    try:
        share = float(cell.removesuffix("%").replace(",", ".")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise row.error(f"area_share is {cell!r}; write a share from 0 to 1, or a percentage with %")
    return share
