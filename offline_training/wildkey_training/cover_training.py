"""Training a cover bundle from tables of labelled points, and adding points to one."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PureWindowsPath

import torch
from torch import Tensor

from wildkey.base.console import counted, track
from wildkey.base.errors import InputError, NoUsablePhotoError, PhotoError
from wildkey.base.ticket import Ticket
from wildkey.cover.answer import kind_of
from wildkey.cover.edits import add_points
from wildkey.cover.estimate import taught_of
from wildkey.cover.fitting import check_size
from wildkey.cover.progress import progress
from wildkey.cover.randomness import looks_random
from wildkey.cover.reading import GridReader
from wildkey.engine.engine import Engine
from wildkey.engine.parallel import map_jobs
from wildkey.model.bundle import Bundle
from wildkey.model.points import PhotoPoints
from wildkey.photos.photo import Photo
from wildkey.records.cover_jobs import CoverJobs
from wildkey.records.jobs import Job
from wildkey.tables import TABLE_SUFFIXES, TableOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Described:
    points: PhotoPoints
    is_unstated: Tensor  # [points]: the table doesn't say whether it is random
    around: Tensor  # [places, dimensions]: the features of unlabelled places among the points
    outside_frame: int


def read_points(tables: Sequence[Path], options: TableOptions) -> CoverJobs:
    if not tables or any(table.suffix.lower() not in TABLE_SUFFIXES for table in tables):
        raise InputError("Cover learns from points. Give a table with filename, x, y and label, or a project.")
    jobs = CoverJobs(options)
    jobs.add_photos(tables, only_points=True)
    check_size([point.label for job in jobs.jobs if job.points for point in job.points.points])
    return jobs


def with_scale_of(bundle: Bundle, jobs: CoverJobs) -> Bundle:
    """Where no training photo has a frame, the photo sets the scale, also of a frame that is later drawn in one."""
    recipe = bundle.recipe.cover_recipe
    if "tiles_fill" in recipe.model_fields_set or any(job.corners for job in jobs.jobs):
        return bundle
    cover = recipe.model_copy(update={"tiles_fill": "photo"})
    return bundle.with_manifest(recipe=bundle.recipe.model_copy(update={"cover": cover}))


def learn_points(bundle: Bundle, jobs: CoverJobs, engine: Engine, ray: str | None = None) -> tuple[Bundle, list[str]]:
    """The bundle fitted to its earlier points and these, and what was skipped. A photo keeps the points that it had."""
    problems = [*jobs.problems, *(error for job in jobs.jobs for error in job.record.errors)]
    found, described = [replace(job, rows=[]) for job in jobs.jobs if job.paths], []
    results = map_jobs(partial(_Describer, replace(bundle, taught=None), len(found)), found, engine, ray)
    for result in track(results, len(found), "Reading photos"):
        if isinstance(result, str):
            problems.append(result)
        else:
            described.append(result)
    if outside := sum(each.outside_frame for each in described):
        log.warning("Left out %s outside the frame.", counted(outside, "point"))
    if not described:
        raise NoUsablePhotoError(problems)
    fitted = add_points(bundle, [each.points for each in described])
    if not _look_random(fitted, described, unstated=True):
        log.warning(
            "These points clearly weren't all placed at random, so they count as clicks. "
            "If some were, say which in a column `kind`, with the words random and click."
        )
        clicks = [replace(each.points, is_random=each.points.is_random & ~each.is_unstated) for each in described]
        fitted = add_points(bundle, clicks)
    if not _look_random(fitted, described, unstated=False):
        log.warning("The points that the table calls random look like clicks. If they are, they bias the percentages.")
    return fitted, problems


def report(bundle: Bundle) -> Iterator[str]:
    reached = progress(bundle)
    held_out = "each photo" if reached.photos > 1 else "each point"
    yield f"With {held_out} held out, {reached.accuracy:.1%} of the points get their label."
    yield "A new photo's cover is expected to be off by:"
    for each in reached.labels:
        clicks = f" and {counted(each.clicks, 'click')}" if each.clicks else ""
        points = f"{each.random_points:,} random points{clicks}"
        yield f"  {each.label} ({kind_of(each.label)}): {each.error:.1f} percentage points ({points})"
    yield reached.advice


def _look_random(fitted: Bundle, described: Sequence[_Described], *, unstated: bool) -> bool:
    """About the points of no stated kind, or else about those that the table calls random."""
    weights, at_points, around = taught_of(fitted).weights, [], []
    for each in described:
        chosen = each.points.is_random & (each.is_unstated == unstated)
        at_points.append(weights.logits(each.points.features[chosen]).softmax(dim=1))
        around.append(weights.logits(each.around).softmax(dim=1).mean(dim=0).expand_as(at_points[-1]))
    places = sum(len(each.around) for each in described)
    return looks_random(torch.cat(at_points), torch.cat(around).mean(dim=0).expand(places, -1))


class _Describer:
    def __init__(self, bundle: Bundle, photo_count: int, engine: Engine) -> None:
        self._reader, self._limits = GridReader(bundle, engine), engine.settings
        self._reader.embedder.prepare_for(photo_count)

    def __call__(self, job: Job, ticket: Ticket) -> _Described | str:
        """Or why the photo can't be used."""
        assert job.points is not None
        try:
            photo = Photo.of(job.paths[0], self._limits)
            given = job.points.in_photo(photo, is_framed=job.corners is not None)
            grid = self._reader.read(photo, job.corners, ticket)
        except PhotoError as error:
            return str(error)
        except InputError as error:
            return f"{job.record.filenames[0]}: {error}"
        if not (points := grid.inside(given)):
            return f"{job.record.filenames[0]}: none of its points lies inside its frame."
        is_unstated = torch.tensor([point.random is None for point in points], dtype=torch.bool)
        name = PureWindowsPath(job.record.filenames[0]).name  # a bundle holds no local path
        return _Described(
            grid.describe(points, name), is_unstated, grid.features_around(points), len(given) - len(points)
        )
