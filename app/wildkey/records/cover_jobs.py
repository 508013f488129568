"""Jobs for cover: plots as for a survey, each with any labelled points of its own."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from wildkey.base.console import some_of
from wildkey.base.errors import InputError
from wildkey.cover.points import GivenPoints, LabelledPoint
from wildkey.records.jobs import Job, Jobs
from wildkey.records.record import CoverRecord
from wildkey.tables import Row, Table, TableFile
from wildkey.tables.points import PointsTable, holds_points, position_of
from wildkey.tables.releves import read_plots

_ABOUT_ONE_POINT = ("x", "y", "label", "random")

log = logging.getLogger(__name__)


class CoverJobs(Jobs):
    def add_photos(self, sources: Sequence[Path], *, only_points: bool = False) -> None:
        """A table lists plots, or else points, and then its photos are the plots."""
        is_coralnet: dict[Path, bool] = {}

        def open_table(file: TableFile) -> Table:
            if not only_points and not holds_points(file):
                return read_plots(file)
            points = PointsTable.read(file)
            is_coralnet[file.path] = points.is_coralnet
            return points.table

        self.add_plots(sources, open_table)
        self.as_cover()
        for job in self.jobs:
            if job.rows and (path := job.rows[0].header.path) in is_coralnet:
                job.points = GivenPoints(list(map(_point, job.rows)), as_stored=is_coralnet[path])
                job.record.columns = _about_the_plot(job)

    def as_cover(self) -> None:
        for job in self.jobs:
            job.record = CoverRecord(**vars(job.record) | {"kind": "cover"})

    def attach_points(self, table: Path, *, with_frames: bool) -> None:
        """Give each job the table's points in its photo: those that name its file, or else only a file of its name.

        `with_frames`, a job that has no frame also gets that of its points, if they have just one.
        """
        labelled = CoverJobs(self.tables)
        labelled.add_photos([table], only_points=True)
        jobs_of: dict[Path | str, list[Job]] = defaultdict(list)
        for job in self.jobs:
            for path in map(Path, job.paths):
                jobs_of[path.resolve()].append(job)
                jobs_of[path.name.casefold()].append(job)
        unused, frames = [], Counter(source.record.filenames[0] for source in labelled.jobs)
        for source in labelled.jobs:
            name = source.record.filenames[0]
            found = jobs_of[Path(source.paths[0]).resolve() if source.paths else PureWindowsPath(name).name.casefold()]
            if len({job.paths[0] for job in found}) > 1 and not source.paths:
                raise InputError(f"{table}: several photos are named {name}. Write each with its folder.")
            unused += [] if found else [name]
            for job in found:
                assert source.points is not None
                earlier = job.points.points if job.points else ()
                job.points = replace(source.points, points=[*earlier, *source.points.points])
                if with_frames and frames[name] == 1:
                    job.corners = job.corners or source.corners
        if len(unused) == len(labelled.jobs):
            log.warning("%s has no point in these photos. Its own are %s.", table, some_of(unused))


def _about_the_plot(job: Job) -> dict[str, str]:
    """Without the columns in which its points differ, such as their numbers."""
    first_values: dict[str, str] = {}
    for row in reversed(job.rows):
        first_values |= {heading: cell for heading, cell in row.as_typed().items() if cell}
    joined = job.record.columns.items()
    return {name: cell for name, cell in joined if name not in _ABOUT_ONE_POINT and cell == first_values.get(name, "")}


def _point(row: Row) -> LabelledPoint:
    x, y = position_of(row)
    try:
        return LabelledPoint(x, y, row["label"], row.flag("random"))
    except InputError as error:
        raise row.error(str(error).rstrip(".")) from None
