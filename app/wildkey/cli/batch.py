"""Running `identify`, `survey` or `cover` in a terminal: progress, warnings and the summary."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from wildkey.base.console import console, counted, finish, say, say_ignored, some_of, track
from wildkey.base.errors import NoUsablePhotoError
from wildkey.base.settings import Settings
from wildkey.engine.engine import Engine
from wildkey.model.bundle import Bundle
from wildkey.model.info import Task
from wildkey.model.storage import bundle_path, open_bundle
from wildkey.records.blending import blend_visits
from wildkey.records.exports.output import Output
from wildkey.records.jobs import Jobs
from wildkey.records.record import Record, user_columns
from wildkey.records.run import JobOptions, Run
from wildkey.records.tasks import MODEL_OF
from wildkey.tables import read_names
from wildkey.taxonomy.regional import regional_list

if TYPE_CHECKING:  # a run without a project starts sooner without these
    from wildkey.project.intake import Intake
    from wildkey.project.store import Project


def answer_and_write(
    task: Task,
    jobs: Jobs,
    settings: Settings,
    options: JobOptions,
    species: Path | None,
    output: Output,
    ray: str | None,
    *,
    blend: bool = False,
    project: Path | None = None,
) -> None:
    bundle = _taught_bundle(task, settings, project) if project else open_bundle(bundle_path(task, settings), task)
    if bundle.manifest.demonstration:
        say(f"Using a demonstration model that knows only {len(bundle.taxa):,} species. Name your own with --bundle.")
    if species is not None:
        options = options.model_copy(update={"species": (names := tuple(read_names(species, jobs.tables)))})
        if unknown := regional_list(bundle.taxa, names).unknown_names:
            # A national list can have thousands, which would fill a terminal. A log file gets them all.
            listed = some_of(unknown) if console.is_terminal else "; ".join(unknown)
            say(f"The model doesn't know {len(unknown):,} of the listed names: {listed}")
    say_ignored(jobs.ignored)
    intake = _intake(project, settings, options) if project else None
    run = Run(bundle, options, jobs.with_coordinates)
    noun, problems, answered = "observation" if task == "fungi" else "plot", list(jobs.problems), 0

    def tallied(records: Iterable[Record]) -> Iterator[Record]:
        nonlocal answered
        for record in records:
            problems.extend(record.errors)
            answered += record.answer is not None
            yield record
        if not answered:  # keeps an earlier output from being replaced by an empty one
            raise NoUsablePhotoError(problems)

    with Engine(settings, cached=True) as engine:
        records = track(run.records(jobs.jobs, engine, ray), len(jobs.jobs), "Identifying")
        records = tallied(intake.keeping(jobs.jobs, records) if intake else records)
        output.write(blend_visits(records) if blend else records, user_columns(job.record for job in jobs.jobs))
        if intake:
            if task != "cover":
                answer_in_terminal(intake.project, bundle, engine, again=False)
            say(intake.summary(len(problems) + len(jobs.ignored)))
    finish(f"Answered {answered} of {counted(len(jobs.jobs), noun)}.", problems)


def _intake(project: Path, settings: Settings, options: JobOptions) -> "Intake":
    from wildkey.project.intake import Intake
    from wildkey.project.store import Project

    return Intake(Project(project, create=True), settings, options=options)


def _taught_bundle(task: Task, settings: Settings, project: Path) -> Bundle:
    """The chosen one, with what the project has taught it."""
    from wildkey.project.cover_model import ProjectCover, has_points
    from wildkey.project.learning import bundle_in_use
    from wildkey.project.store import Project, is_project

    if task == "cover" and is_project(project) and has_points(opened := Project(project)):
        start = open_bundle(settings.cover, task) if settings.cover else None
        with Engine(settings, cached=True) as engine:
            if taught := ProjectCover(opened, start, engine).fitted(track):
                say("Using the cover model that this project's points have taught.")
                return taught
    folder = bundle_path(task, settings)
    if (own := bundle_in_use(project, folder)) != folder:
        say(f"Using the model that this project has taught, {(folder := own)}.")
    return open_bundle(folder, task)


def answer_in_terminal(project: "Project", bundle: Bundle, engine: Engine, *, again: bool) -> int:
    """Answer the project's waiting records, or `again` all its unchecked ones. Returns how many."""
    from wildkey.project.answering import Answerer, waiting_records
    from wildkey.project.facts import KIND_OF

    with project.reading() as database:
        due = waiting_records(database, KIND_OF[bundle.recipe.task], bundle.version if again else None)
    if not due:
        return 0
    answerer = Answerer(project, MODEL_OF[bundle.recipe.task](bundle, engine), bundle.info)
    return sum(1 for _ in track(answerer.answer(due), len(due), "Answering"))
