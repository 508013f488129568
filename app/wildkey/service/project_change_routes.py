"""The routes for change between the visits to a project's plots."""

from functools import partial
from typing import Annotated
from uuid import UUID

from fastapi import Query
from starlette.responses import FileResponse

from wildkey.project.comparisons import (
    ChangePage,
    ChangeSearch,
    ComparedPair,
    ReportRequest,
    change_page,
    compare_pair,
    write_change_report,
)
from wildkey.project.entries import entry_by_uid
from wildkey.project.visits import revisited_plots
from wildkey.service.calls import MayRead
from wildkey.service.project_calls import A_FILE, download, models_of, project_router, read

router = project_router()


@router.get("/change", summary="Gains, losses and change in cover between each plot's last two visits")
async def list_plot_changes(call: MayRead, search: Annotated[ChangeSearch, Query()]) -> ChangePage:
    keys = await read(call, partial(revisited_plots, chosen=search))
    await call.run(partial(models_of(call).measure_labelled_plots, search.page_of(keys)))
    return await read(call, partial(change_page, search=search, keys=keys))


@router.get("/change/report", summary="Download the report on change", response_class=FileResponse, responses=A_FILE)
async def download_change_report(call: MayRead, asked: Annotated[ReportRequest, Query()]) -> FileResponse:
    models = models_of(call)
    await call.run(models.measure_labelled_plots)
    return await download(call, partial(write_change_report, models.project, asked, limits=call.service.settings))


@router.get("/change/{before}/{after}", summary="The change between any two visits to a plot")
async def compare_two_visits(call: MayRead, before: UUID, after: UUID) -> ComparedPair:
    entry = await read(call, partial(entry_by_uid, uid=before))
    await call.run(partial(models_of(call).measure_labelled_plots, [entry.plot_key]))
    return await read(call, partial(compare_pair, first=before, second=after))
