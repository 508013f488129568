"""The routes for a project as a whole: uploads, jobs, learning and exports."""

from functools import partial
from sqlite3 import Connection
from typing import Annotated

from fastapi import File, Path, Query, Request
from pydantic import BaseModel, Field
from starlette.responses import FileResponse

from wildkey.base.errors import InputError
from wildkey.model.info import ModelInfo, Task
from wildkey.project.downloads import Download, Format, formats_for, write_download
from wildkey.project.facts import TASK_OF, Kind, NamingTask
from wildkey.project.gallery import Filter, record_numbers, status_counts
from wildkey.project.jobs import (
    UPLOAD_NAME,
    JobRequest,
    StoredJob,
    add_job,
    latest_jobs,
    open_jobs,
    read_job,
    update_job,
)
from wildkey.project.learning import Learning, learning_of
from wildkey.project.uploads import Upload
from wildkey.service.calls import MayChange, MayRead
from wildkey.service.keys import NamedKey
from wildkey.service.project_calls import (
    A_FILE,
    Number,
    Who,
    download,
    models_of,
    project_router,
    read,
    update_cover,
    write,
)
from wildkey.service.uploads import PhotoFile, check_fields

_JOBS_SHOWN = 20

router = project_router()


class Holdings(BaseModel):
    """The specimens, or the plots."""

    kind: Kind
    task: Task
    counts: dict[str, int] = Field(description="For each status.")
    model: ModelInfo | None = Field(description="The one that answers them. Null if none is served as the default.")
    formats: list[Format]


class Overview(BaseModel):
    name: str
    key_name: str | None = Field(description="Decisions go under this name. If null, a person can give theirs as `by`.")
    may_change: bool
    holdings: list[Holdings]
    jobs: list[StoredJob] = Field(description="Those that are waiting or running.")
    most_files: int = Field(description="In one upload request.")
    most_bytes: int


class Received(BaseModel):
    files: int


@router.get("", summary="What the project holds, and what the caller may do")
async def read_project(call: MayRead) -> Overview:
    models, settings = models_of(call), call.service.settings

    def overview(database: Connection) -> Overview:
        holdings = [
            Holdings(
                kind=kind,
                task=task,
                counts=status_counts(database, Filter(kind=kind)),
                model=served.info if (served := models.served(task)) else None,
                formats=formats_for(task),
            )
            for kind, task in TASK_OF.items()
        ]
        return Overview(
            name=models.project.name,
            key_name=call.client.name if isinstance(call.client, NamedKey) else None,
            may_change=call.client.may("change"),
            holdings=holdings,
            jobs=open_jobs(database),
            most_files=settings.max_photos,
            most_bytes=settings.max_body_bytes,
        )

    return await read(call, overview)


@router.post("/uploads/{upload}", summary="Send some of a folder's files, for a later `add` job")
async def upload_files(
    request: Request,
    call: MayChange,
    upload: Annotated[str, Path(pattern=UPLOAD_NAME, description="A random name, the same for the whole folder.")],
    files: Annotated[list[PhotoFile], File(description="Photos, tables or saved runs, each named by its path.")],
) -> Received:
    check_fields(await request.form(), "files")

    def keep() -> None:
        for file in files:
            Upload(models_of(call).project, upload).put(file.filename or "", file.file.read())

    await call.run(keep)
    return Received(files=len(files))


@router.post("/jobs", summary="Start long work")
async def start_job(call: MayChange, who: Who, asked: JobRequest) -> StoredJob:
    for field, work in (("upload", "add"), ("lesson", "undo_learning")):
        if (getattr(asked, field) is None) == (asked.work == work):
            raise InputError(f"{field}: give this for the work `{work}`, and for no other.")
    if asked.task == "cover":
        if asked.work != "answer" or asked.model:
            raise InputError("task: the project's cover model learns by itself, so its only work is `answer`.")
    elif asked.work != "add" or asked.model:
        call.service.models.for_task(asked.task, asked.model)
    return await write(call, who, lambda change: add_job(change.database, asked, who))


@router.get("/jobs", summary="The latest jobs")
async def list_jobs(call: MayRead) -> list[StoredJob]:
    return await read(call, partial(latest_jobs, count=_JOBS_SHOWN))


@router.get("/jobs/{job}", summary="A job's progress")
async def read_one_job(call: MayRead, job: Number) -> StoredJob:
    return await read(call, partial(read_job, number=job))


@router.post("/jobs/{job}/cancel", summary="Stop a job. What it has stored stays")
async def cancel_job(call: MayChange, job: Number) -> StoredJob:
    await write(call, "", lambda change: update_job(change.database, job, "cancelled"))
    return await read_one_job(call, job)


@router.get("/learning", summary="What the model has learned from the project")
async def read_learning(call: MayRead, task: NamingTask, model: str | None = None) -> Learning:
    served = call.service.models.for_task(task, model)
    return await call.run(lambda: learning_of(models_of(call).project, served.model.bundle, served.info))


@router.get("/export", summary="Download the records that match", response_class=FileResponse, responses=A_FILE)
async def export_records(call: MayRead, asked: Annotated[Download, Query()]) -> FileResponse:
    models = models_of(call)
    if asked.kind == "plot":
        await update_cover(call, partial(record_numbers, chosen=asked))
    return await download(call, partial(write_download, models.project, asked, limits=call.service.settings))
