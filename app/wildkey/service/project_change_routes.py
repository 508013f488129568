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
    visits_of_pair,
    visits_on_page,
    write_change_report,
)
from wildkey.project.visits import revisited_plots, visit_numbers
from wildkey.service.calls import MayRead
from wildkey.service.project_calls import A_FILE, download, models_of, project_router, read, update_cover

router = project_router()


@router.get("/change", summary="Gains, losses and change in cover between each plot's last two visits")
async def list_plot_changes(call: MayRead, search: Annotated[ChangeSearch, Query()]) -> ChangePage:
    keys = await read(call, partial(revisited_plots, chosen=search))
    await update_cover(call, lambda database: [each.number for each in visits_on_page(database, search, keys)])
    return await read(call, partial(change_page, search=search, keys=keys))


@router.get("/change/report", summary="Download the report on change", response_class=FileResponse, responses=A_FILE)
async def download_change_report(call: MayRead, asked: Annotated[ReportRequest, Query()]) -> FileResponse:
    await update_cover(call, partial(visit_numbers, chosen=asked))
    project, limits = models_of(call).project, call.service.settings
    return await download(call, partial(write_change_report, project, asked, limits=limits))


@router.get("/change/{before}/{after}", summary="The change between any two visits to a plot")
async def compare_two_visits(call: MayRead, before: UUID, after: UUID) -> ComparedPair:
    await update_cover(call, lambda database: [each.number for each in visits_of_pair(database, before, after)])
    return await read(call, partial(compare_pair, first=before, second=after))
