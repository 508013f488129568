"""Answering a batch of jobs. A bad photo costs only itself."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from uuid import UUID

from wildkey.base.console import some_of
from wildkey.base.errors import InputError, PhotoError
from wildkey.base.ticket import Ticket
from wildkey.cover.model import CoverModel
from wildkey.cover.options import CoverOptions
from wildkey.engine.engine import Engine
from wildkey.engine.parallel import map_jobs
from wildkey.fungi.model import FungiModel
from wildkey.fungi.options import FungiOptions
from wildkey.model.bundle import Bundle
from wildkey.model.loaded import LoadedModel
from wildkey.model.seasons_and_places import day_of
from wildkey.model.storage import open_bundle
from wildkey.photos.photo import Photo
from wildkey.plots.model import PlotModel
from wildkey.plots.options import PlotOptions
from wildkey.records.details import uncertainty_in_columns
from wildkey.records.jobs import Job
from wildkey.records.record import CoverRecord, ObservationRecord, Record, derive_uid
from wildkey.records.tasks import MODEL_OF

JobOptions = FungiOptions | PlotOptions | CoverOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    bundle: Bundle
    options: JobOptions
    with_coordinates: bool = False

    def records(self, jobs: Sequence[Job], engine: Engine, ray: str | None = None) -> Iterator[Record]:
        """With a cached engine, a run that was stopped resumes where it was."""
        bundle = self.bundle.folder if ray and self.bundle.folder else self.bundle  # Ray's workers open their own
        make_worker = partial(_Worker, bundle, self.options, self.with_coordinates, len(jobs))
        uses: Counter[UUID] = Counter()
        copies = []
        answered = map_jobs(make_worker, (replace(job, rows=[]) for job in jobs), engine, ray)
        for job, record in zip(jobs, answered, strict=True):
            record.uid = uid = job.uid(record, None if isinstance(self.options, FungiOptions) else self.options.corners)
            uses[uid] += 1
            if uses[uid] > 1:
                record.uid = derive_uid(uid, uses[uid])
                copies += [record.id] if record.answer else []
            yield record
        if copies:
            log.warning("These have the very same photos as an earlier record, and are kept too: %s.", some_of(copies))


class _Worker:
    def __init__(
        self,
        bundle: Bundle | Path,
        options: JobOptions,
        with_coordinates: bool,
        job_count: int,
        engine: Engine,
    ) -> None:
        bundle = bundle if isinstance(bundle, Bundle) else open_bundle(bundle)
        self._model = MODEL_OF[bundle.recipe.task](bundle, engine)
        self._options, self._with_coordinates = options, with_coordinates
        if not isinstance(options, CoverOptions):
            self._model.allowed(options.species)  # a bad list ends the run here, instead of failing every photo
        self._model.embedder.prepare_for(job_count)

    def __call__(self, job: Job, ticket: Ticket) -> Record:
        return answer_job(self._model, self._options, job, ticket, with_coordinates=self._with_coordinates)


def answer_job(
    model: LoadedModel, options: JobOptions, job: Job, ticket: Ticket, *, with_coordinates: bool = False
) -> Record:
    record = job.record.model_copy(deep=True)
    photos = []
    for path in job.paths:
        try:
            photos.append(Photo.of(path, model.engine.settings))
        except PhotoError as error:
            record.errors.append(str(error))
    record.photo_hashes = [photo.digest for photo in photos]
    while photos and record.answer is None:
        try:
            _answer(model, options, record, photos, job, ticket)
        except PhotoError as error:
            record.errors.append(str(error))
            photos = [photo for photo in photos if photo.name != error.photo]
        except InputError as error:
            record.errors.append(f"{record.id}: {error}")
            photos = []
    record.date = _date(job, photos)
    if with_coordinates:
        record.coordinates = _coordinates(job, photos)
        stated = next((photo.coordinate_uncertainty for photo in photos if photo.coordinates), None)
        record.coordinate_uncertainty = uncertainty_in_columns(record.columns) if job.coordinates else stated
    return record


def _answer(
    model: LoadedModel,
    options: JobOptions,
    record: Record,
    photos: list[Photo],
    job: Job,
    ticket: Ticket,
) -> None:
    if isinstance(record, ObservationRecord):
        assert isinstance(model, FungiModel) and isinstance(options, FungiOptions)
        record.answer = model.answer(photos, _with_circumstances(options, job, photos), ticket)
        return
    framed = options.model_copy(update={"corners": tuple(job.corners)}) if job.corners else options
    if isinstance(record, CoverRecord):
        assert isinstance(model, CoverModel) and isinstance(framed, CoverOptions)
        record.answer = model.answer(photos[0], framed, ticket, job.points)
    else:
        assert isinstance(model, PlotModel) and isinstance(framed, PlotOptions)
        record.answer = model.answer(photos[0], framed, ticket)


def _with_circumstances(options: FungiOptions, job: Job, photos: list[Photo]) -> FungiOptions:
    """The model weighs where and when a fungus was found, also when its record is to hold no coordinates."""
    latitude, longitude = _coordinates(job, photos) or (None, None)
    found = {"date": day_of(_date(job, photos)), "latitude": latitude, "longitude": longitude}
    found_on = {"habitat": job.habitat or None, "substrate": job.substrate or None}
    return options.model_copy(update={name: fact for name, fact in (found | found_on).items() if fact is not None})


def _date(job: Job, photos: list[Photo]) -> str | None:
    """The table's, or else the camera's."""
    return job.record.date or next(filter(None, (photo.taken for photo in photos)), None)


def _coordinates(job: Job, photos: list[Photo]) -> tuple[float, float] | None:
    """The table's, or else the camera's."""
    return job.coordinates or next(filter(None, (photo.coordinates for photo in photos)), None)
