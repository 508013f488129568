"""Running a project's jobs beside the requests, one at a time. At the model they take turns as one more client."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NoReturn, TypeVar

from filelock import FileLock

from wildkey.base.console import counted
from wildkey.base.errors import AbandonedError, InputError, WildkeyError
from wildkey.model.loaded import LoadedModel
from wildkey.project.adding import UploadReader
from wildkey.project.answering import waiting_records
from wildkey.project.cover_model import NO_POINTS
from wildkey.project.facts import TASK_OF
from wildkey.project.intake import Intake
from wildkey.project.jobs import Progress, State, StoredJob, have_answered, open_jobs, update_job
from wildkey.project.learning import learn_into_own_bundle, take_lesson_back
from wildkey.project.teaching import NothingToLearnError, Teacher
from wildkey.project.uploads import Upload, remove_forgotten_uploads
from wildkey.service.models import Served
from wildkey.service.problems import RefusedError
from wildkey.service.project_models import ProjectModels
from wildkey.service.project_upkeep import CoverUpkeep
from wildkey.service.state import Service
from wildkey.service.warnings import collecting_warnings

Item = TypeVar("Item")

_PAUSE = 0.25  # seconds between looks for new jobs, and between reports of progress
_PROBLEMS_KEPT = 200

log = logging.getLogger(__name__)


def run_jobs(service: Service, models: ProjectModels) -> NoReturn:
    """Whichever process holds the lock runs the jobs. If it dies, another takes them over."""
    with FileLock(models.project.folder / ".jobs.lock").acquire(poll_interval=2):
        upkeep, lessons = CoverUpkeep(models), None  # there are none until the first round
        while True:
            try:
                if lessons is None:
                    _queue_waiting_records(models)
                with models.project.reading() as database:
                    jobs = open_jobs(database)
                    latest = database.execute("SELECT report FROM lessons ORDER BY id DESC LIMIT 1").fetchall()
                if lessons is not None and latest != lessons:  # `wildkey add` may have taught a served bundle
                    service.reload_everywhere()
                lessons = latest
                if jobs:
                    _JobRun(service, models, jobs[0]).run()
                if jobs or upkeep.step():
                    continue
            except Exception as error:  # such as a full disk, which may be put right
                log.error("The project's jobs are held up", exc_info=error)
                time.sleep(20 * _PAUSE)
            time.sleep(_PAUSE)


def _is_stopping(service: Service) -> bool:
    return not (service.engine.batcher.alive and threading.main_thread().is_alive())


def _queue_waiting_records(models: ProjectModels) -> None:
    """Such as one whose frame was moved just before the service was stopped."""
    with models.project.writing() as database:
        jobs = open_jobs(database)
        for kind, task in TASK_OF.items():
            if not jobs and waiting_records(database, kind) and models.served(task):
                have_answered(database, task, "")
    remove_forgotten_uploads(models.project, [job.request.upload for job in jobs])


class _JobRun:
    def __init__(self, service: Service, models: ProjectModels, job: StoredJob) -> None:
        self._service, self._models, self._project, self._job = service, models, models.project, job
        self._request, self._progress, self._reported = job.request, Progress(), 0.0
        self._upload = Upload(self._project, job.request.upload) if job.request.upload else None

    def run(self) -> None:
        state: State = "failed"
        try:
            if self._job.state == "running":
                self._say("This job was cut off, and has carried on.")
            self._report()
            with collecting_warnings() as warnings:
                self._work()
            self._say(*warnings[:_PROBLEMS_KEPT])
            state = "done"
        except AbandonedError:
            state = "cancelled"
        except (WildkeyError, RefusedError) as error:
            self._say(error.detail if isinstance(error, RefusedError) else str(error))
        except Exception as error:
            log.error("A job failed", exc_info=error)
            self._say(f"The job failed: {getattr(error, 'strerror', None) or type(error).__name__}.")
        if state == "failed" and _is_stopping(self._service):  # the job resumes at the next start
            threading.Event().wait()
        self._progress.step = ""
        with self._project.writing() as database:
            update_job(database, self._job.id, state, self._progress)
        if self._upload:
            self._upload.remove()

    def _work(self) -> None:
        if self._request.task == "cover":
            return self._measure_cover()
        if self._upload:
            self._add(self._upload)
        elif self._request.work == "learn":
            self._learn()
        elif self._request.work == "undo_learning":
            take_lesson_back(self._project, self._served().model.bundle, self._request.lesson, self._job.who)
            self._service.reload_everywhere()
            self._say("The model is as it was before it last learned.")
        self._answer(again=self._request.work not in ("add", "answer_waiting"))

    def _add(self, upload: Upload) -> None:
        intake = Intake(self._project, self._service.settings, self._job.who)
        reader = UploadReader(upload, self._request, intake, self._track)
        try:
            if (task := reader.add()) != self._request.task:
                self._request = self._request.model_copy(update={"task": task, "model": None})
        finally:
            self._skipped(intake.problems)
        self._say(intake.summary(len(intake.problems) + reader.ignored), *reader.notes)

    def _learn(self) -> None:
        teacher = Teacher(self._project, self._models.engine, self._track)  # no thumbnails: any key would see them
        try:
            lesson = learn_into_own_bundle(teacher, self._served().model.bundle, self._job.who)
        except NothingToLearnError as error:
            self._say(str(error))
        else:
            self._say(*lesson.lines if lesson else ())
            self._skipped(lesson.report.problems if lesson else [])
        self._service.reload_everywhere()

    def _answer(self, *, again: bool) -> None:
        if self._upload and self._models.served(self._request.task, self._request.model) is None:
            return self._say(f"No model for {self._request.task} is served by default, so no new record is answered.")
        answerer = self._models.answerer(self._served())
        if due := answerer.due(again=again):
            deque(self._track(answerer.answer(due), len(due), "Answering"), maxlen=0)
            self._say(f"The model answered {counted(len(due), 'record')}.")

    def _measure_cover(self) -> None:
        if (cover := self._models.cover()).fitted(self._track) is None:
            raise InputError(NO_POINTS)
        count = cover.measure_due(self._track)
        self._say(f"The model measured the cover of {counted(count, 'plot')}.")

    def _served(self) -> Served[LoadedModel]:
        return self._service.models.for_task(self._request.task, self._request.model)

    def _track(self, items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
        self._progress.step, self._progress.done, self._progress.total = description, 0, total
        self._report()
        for item in items:
            self._progress.done += 1
            if time.monotonic() - self._reported > 2 * _PAUSE:
                self._report()
            yield item

    def _report(self) -> None:
        self._reported = time.monotonic()
        with self._project.writing() as database:
            is_open = update_job(database, self._job.id, "running", self._progress)
        if not is_open:
            raise AbandonedError("The job was cancelled.")

    def _say(self, *messages: str) -> None:
        self._progress.messages += map(self._for_the_page, messages)

    def _skipped(self, problems: list[str]) -> None:
        self._progress.problems += map(self._for_the_page, problems[:_PROBLEMS_KEPT])

    def _for_the_page(self, text: str) -> str:
        """Without the server's paths, or the command line's options."""
        text = text.replace("give --dates day-first or --dates month-first", "say which, and add the files again")
        return self._upload.as_dropped(text) if self._upload else text.replace(str(self._project.folder), "the project")
