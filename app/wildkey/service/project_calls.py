"""What the project's routes share."""

import pathlib
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from sqlite3 import Connection
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Path, Query
from starlette.background import BackgroundTask
from starlette.responses import FileResponse

from wildkey.base.console import printable
from wildkey.project.changes import Change
from wildkey.service.calls import Call, MayChange
from wildkey.service.keys import NamedKey
from wildkey.service.project_models import ProjectModels
from wildkey.service.routing import GuardedRoute
from wildkey.service.schemas import Problem
from wildkey.service.warnings import WARNINGS_HEADER, as_header, collecting_warnings

Result = TypeVar("Result")
Number = Annotated[int, Path(ge=0, lt=2**63)]

A_FILE: dict[int | str, dict[str, object]] = {
    200: {
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
        "headers": {
            WARNINGS_HEADER: {
                "description": "What the file lacks, or its reader should know: a percent-encoded JSON list of texts.",
                "schema": {"type": "string"},
            }
        },
    }
}
_PROBLEMS = {404: "There is no such thing in the project.", 409: "Someone else changed it. Nothing was saved."}


def project_router() -> APIRouter:
    return APIRouter(
        prefix="/project",
        tags=["Project"],
        route_class=GuardedRoute,
        responses={status: {"model": Problem, "description": why} for status, why in _PROBLEMS.items()},
    )


def models_of(call: Call) -> ProjectModels:
    assert call.service.project is not None  # or these routes wouldn't be there
    return call.service.project


async def read(call: Call, work: Callable[[Connection], Result]) -> Result:
    def in_transaction() -> Result:
        with models_of(call).project.reading() as database:
            return work(database)

    return await call.run(in_transaction)


async def write(call: Call, who: str, work: Callable[[Change], Result]) -> Result:
    """It is on the disk when this returns."""

    def in_transaction() -> Result:
        with models_of(call).project.writing() as database:
            return work(Change(database, who))

    return await call.run(in_transaction)


async def update_cover(call: Call, find: Callable[[Connection], list[int]]) -> None:
    """Of the records that `find` gives, before they are read. The background may not have come to them."""
    await call.run(partial(models_of(call).update_cover, await read(call, find)))


async def download(call: Call, write_file: Callable[[pathlib.Path], pathlib.Path]) -> FileResponse:
    """`write_file` gets a scratch folder, which goes once the file is sent."""
    folder = pathlib.Path(tempfile.mkdtemp(prefix="wildkey-export-"))
    try:
        with collecting_warnings() as warnings:
            path = await call.run(lambda: write_file(folder))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    tidy = BackgroundTask(shutil.rmtree, folder, ignore_errors=True)
    headers = {"Cache-Control": "no-store", WARNINGS_HEADER: as_header(warnings)}
    return FileResponse(path, filename=path.name, headers=headers, background=tidy)


async def _who(
    call: MayChange,
    by: Annotated[
        str, Query(max_length=100, description="The person's name. A named key's own name comes first.")
    ] = "",
) -> str:
    return call.client.name if isinstance(call.client, NamedKey) else printable(by).strip()


Who = Annotated[str, Depends(_who)]
