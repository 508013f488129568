"""Long work, as the project stores it. Each kind can be repeated, so a job that was cut off simply starts again."""

from sqlite3 import Connection, Row
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from wildkey.model.info import Task
from wildkey.project.errors import NotFoundError
from wildkey.project.facts import now
from wildkey.tables.options import DateOrder

State = Literal["waiting", "running", "done", "failed", "cancelled"]

UPLOAD_NAME = r"^[0-9a-zA-Z-]{8,64}$"
_OPEN = "state IN ('waiting', 'running')"


class JobRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    work: Literal["add", "answer", "answer_waiting", "learn", "undo_learning"] = Field(
        description="`add` takes in an upload. `answer` has the served model answer the unchecked records again, "
        "and `answer_waiting` only those with no answer. For `cover`, `answer` has the project's own model measure "
        "every plot."
    )
    task: Task = Field(description="Which model works. A saved run in an upload says itself what it holds.")
    model: str | None = Field(None, description="A name from `GET /models`. Without one, the job's default.")
    upload: str | None = Field(None, pattern=UPLOAD_NAME, description="For `add`.")
    grouping: Literal["none", "time", "folder"] = Field(
        "none", description="For `add` of fungi: a specimen is one photo, those close in time and place, or a folder's."
    )
    dates: DateOrder | None = Field(None, description="For `add`: how to read a table's date such as 02/06/2026.")
    lesson: int | None = Field(None, ge=1, lt=2**63, description="For `undo_learning`: the lesson to take back.")


class Progress(BaseModel):
    step: str = Field("", description="What it is doing.")
    done: int = 0
    total: int = 0
    messages: list[str] = Field(default_factory=list, description="What came of it, or why it failed.")
    problems: list[str] = Field(default_factory=list, description="The first 200 things that were skipped.")


class StoredJob(Progress):
    id: int
    request: JobRequest
    who: str
    at: str
    state: State


def add_job(database: Connection, request: JobRequest, who: str) -> StoredJob:
    """The same request gives the same job while that one is open, and for an upload or a lesson always."""
    text, is_once = request.model_dump_json(), bool(request.upload or request.lesson)
    is_open = "state = 'waiting'" if request.work == "answer_waiting" else _OPEN  # a running one has made its list
    query = f"SELECT id FROM jobs WHERE request = ? AND ({is_open} OR (? AND state = 'done'))"
    if same := database.execute(query, (text, is_once)).fetchone():
        return read_job(database, same[0])
    added = database.execute("INSERT INTO jobs VALUES (NULL, ?, ?, ?, 'waiting', '{}')", (text, who, now()))
    return read_job(database, added.lastrowid or 0)


def have_answered(database: Connection, task: Task, who: str, model: str | None = None) -> None:
    """Ask the service to answer the records that wait, now or when it next starts."""
    add_job(database, JobRequest(work="answer_waiting", task=task, model=model), who)


def read_job(database: Connection, number: int) -> StoredJob:
    if (row := database.execute("SELECT * FROM jobs WHERE id = ?", (number,)).fetchone()) is None:
        raise NotFoundError(f"The project has no job {number}.")
    return _job(row)


def open_jobs(database: Connection) -> list[StoredJob]:
    """The oldest first."""
    return [_job(row) for row in database.execute(f"SELECT * FROM jobs WHERE {_OPEN} ORDER BY id")]


def latest_jobs(database: Connection, count: int) -> list[StoredJob]:
    return [_job(row) for row in database.execute("SELECT * FROM jobs ORDER BY id DESC LIMIT ?", (count,))]


def update_job(database: Connection, number: int, state: State, progress: Progress | None = None) -> bool:
    """False if the job has ended meanwhile, as by being cancelled."""
    query = f"UPDATE jobs SET state = ?, progress = coalesce(?, progress) WHERE id = ? AND {_OPEN}"
    return bool(database.execute(query, (state, progress and progress.model_dump_json(), number)).rowcount)


def _job(row: Row) -> StoredJob:
    return StoredJob(
        **vars(Progress.model_validate_json(row["progress"])),
        request=JobRequest.model_validate_json(row["request"]),
        **{column: row[column] for column in ("id", "who", "at", "state")},
    )
