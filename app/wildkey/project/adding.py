"""Taking in saved runs and dropped folders."""

from dataclasses import dataclass, field
from pathlib import Path

from wildkey.base.console import counted, some_of
from wildkey.base.errors import InputError
from wildkey.model.info import Task
from wildkey.photos.finding import FolderScan
from wildkey.photos.formats import RAW_SUFFIXES
from wildkey.project.intake import Arrival, Intake
from wildkey.project.jobs import JobRequest
from wildkey.project.saved_runs import RUN_SUFFIXES, RunArrivals
from wildkey.project.uploads import Upload
from wildkey.project.work import Track, in_batches
from wildkey.records.grouping import Grouping
from wildkey.records.jobs import Job, Jobs
from wildkey.records.saved_run import SavedRun
from wildkey.tables import AS_IT_IS, TABLE_SUFFIXES, MissingColumnsError, TableFile, TableOptions
from wildkey.tables.headings import Origin


def add_run(arrivals: RunArrivals, track: Track) -> list[str]:
    """Returns what the user should know."""
    for batch in in_batches(track(arrivals, len(arrivals.run), "Bringing in the run")):
        arrivals.intake.add(batch)
    if not (without := arrivals.without_photos):
        return []
    return [
        f"No photo was found for {counted(len(without), 'record')}: {some_of(without)}. "
        "Bring the run in again together with its photos."
    ]


@dataclass
class UploadReader:
    """Takes in an upload: its saved runs, then the photos that its tables name, then all its other photos."""

    upload: Upload
    request: JobRequest
    intake: Intake
    track: Track
    notes: list[str] = field(default_factory=list)  # what the user should know
    ignored: int = 0  # files that are no photos, tables or runs
    _used: set[Path] = field(default_factory=set)

    def add(self) -> Task:
        """Returns the job that its photos are for, which a saved run settles."""
        files, task = self.upload.files(), self.request.task
        runs = [file for file in files if file.suffix.lower() in RUN_SUFFIXES and _is_run(file, alone=len(files) == 1)]
        for run in map(SavedRun, runs):
            arrivals = RunArrivals(run, self.upload.folder, self.intake, confined=True)
            task = "plants" if run.task == "cover" else run.task
            self.notes += add_run(arrivals, self.track)
            self._used |= {run.path, *arrivals.paths_used}
        jobs = [job for table in filter(_names_photos, files) for job in self._read(table, task)]
        scan = FolderScan(self.upload.folder)
        self.intake.problems += scan.problems
        if not self._used.issuperset(scan.photos):
            jobs += self._read(self.upload.folder, task)
        if not (jobs or runs):
            raise InputError("The upload holds no photos.")
        if ignored := [file for file in files if file not in self._used and file.suffix.lower() not in RAW_SUFFIXES]:
            self.notes.append(f"Ignored {some_of([self.upload.as_dropped(str(file)) for file in ignored])}.")
        self.ignored = len(ignored)
        for batch in in_batches(filter(None, map(self._copy, self.track(jobs, len(jobs), "Copying photos")))):
            self.intake.add(batch)
        return task

    def _read(self, source: Path, task: Task) -> list[Job]:
        options = TableOptions(self.upload.folder, dates=self.request.dates, confined=True)
        jobs = Jobs(options, passed_over=frozenset(self._used))
        try:
            if task == "plants":
                jobs.add_plots([source])
            else:
                grouping = Grouping(self.intake.limits) if self.request.grouping == "time" else None
                jobs.add_observations([source], together=self.request.grouping == "folder", grouping=grouping)
        except MissingColumnsError:  # a table for the other job
            return []
        self.intake.problems += jobs.problems if source.is_file() else []
        self._used |= {source, *(Path(path) for job in jobs.jobs for path in job.paths)}
        return jobs.jobs

    def _copy(self, job: Job) -> Arrival | None:
        job.record.filenames = list(map(self.upload.as_dropped, job.record.filenames))
        arrival = self.intake.copy(job, job.record)
        arrival.record.errors = list(map(self.upload.as_dropped, arrival.record.errors))
        self.intake.problems += arrival.record.errors
        return arrival if arrival.files else None


def _names_photos(file: Path) -> bool:
    """A folder may hold other lists, or Wildkey's own answers. A mistake in a table of photos stops the job."""
    if file.suffix.lower() not in TABLE_SUFFIXES:
        return False
    try:
        return (
            TableFile(file, AS_IT_IS).table("filename|quadrat_id|plot_id|observation_id").header.origin
            != Origin.WILDKEY
        )
    except InputError:
        return False


def _is_run(file: Path, *, alone: bool) -> bool:
    """Photo libraries leave `.json` files of their own beside photos."""
    with file.open("rb") as opened:
        return alone or file.suffix.lower() == ".jsonl" or b'"filenames"' in opened.read(4096)
