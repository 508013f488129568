"""The routes that identify."""

from typing import Annotated

from fastapi import APIRouter, Depends, File, Request
from starlette.datastructures import FormData

from wildkey.base.errors import InputError
from wildkey.cover.answer import CoverAnswer
from wildkey.cover.model import CoverModel
from wildkey.cover.options import CoverOptions
from wildkey.fungi.answer import FungiAnswer
from wildkey.fungi.model import FungiModel
from wildkey.fungi.options import FungiOptions
from wildkey.plots.answer import PlotAnswer
from wildkey.plots.model import PlotModel
from wildkey.plots.options import PlotOptions
from wildkey.service.calls import MayIdentify
from wildkey.service.queries import FromQuery, ModelChoice
from wildkey.service.routing import GuardedRoute
from wildkey.service.schemas import Problem
from wildkey.service.uploads import PhotoFile, SpeciesField, check_fields, read_photo, with_regional_list

_PROBLEMS = {
    404: "There is no such model, or this job is switched off.",
    408: "The upload stalled.",
    413: "The request or a photo is over a limit.",
    503: "Busy or still loading: see Retry-After.",
}

router = APIRouter(
    tags=["Identify"],
    route_class=GuardedRoute,
    responses={status: {"model": Problem, "description": why} for status, why in _PROBLEMS.items()},
)


class FungiQuery(ModelChoice, FungiOptions):
    pass


class PlotQuery(ModelChoice, PlotOptions):
    pass


class CoverQuery(ModelChoice, CoverOptions):
    pass


PlotPhoto = Annotated[PhotoFile, File(description="One photo of the plot, from above.")]


@router.post("/fungi/observations", summary="Name one fungus")
async def identify_fungus(
    request: Request,
    call: MayIdentify,
    options: Annotated[FungiQuery, Depends(FromQuery(FungiQuery))],
    images: Annotated[list[PhotoFile], File(description="One or more photos of one specimen.")],
    species: SpeciesField = "",
) -> FungiAnswer:
    service, form = call.service, await request.form()
    check_fields(form, "images", "species")
    served = service.models.choose(FungiModel, options.model)

    def identify() -> FungiAnswer:
        photos = [read_photo(image, service.settings) for image in images]
        return served.model.answer(photos, with_regional_list(options, form), call.ticket)

    answer = (await call.run(identify)).model_copy(update={"model": served.info})
    service.metrics.count_answer("fungi", served.info, call.client)
    service.metrics.count_verdict(answer, call.client)
    return answer


@router.post("/plants/quadrat", summary="List the plants in a plot")
async def survey_plot(
    request: Request,
    call: MayIdentify,
    options: Annotated[PlotQuery, Depends(FromQuery(PlotQuery))],
    image: PlotPhoto,
    species: SpeciesField = "",
) -> PlotAnswer:
    service, form = call.service, await request.form()
    _check_plot_form(form, "species")
    served = service.models.choose(PlotModel, options.model)

    def survey() -> PlotAnswer:
        return served.model.answer(read_photo(image, service.settings), with_regional_list(options, form), call.ticket)

    answer = (await call.run(survey)).model_copy(update={"model": served.info})
    service.metrics.count_answer("plants", served.info, call.client)
    return answer


@router.post("/plants/cover", summary="Measure percent cover in a plot")
async def measure_cover(
    request: Request,
    call: MayIdentify,
    options: Annotated[CoverQuery, Depends(FromQuery(CoverQuery))],
    image: PlotPhoto,
) -> CoverAnswer:
    service = call.service
    _check_plot_form(await request.form())
    served = service.models.choose(CoverModel, options.model)

    def measure() -> CoverAnswer:
        return served.model.answer(read_photo(image, service.settings), options, call.ticket)

    answer = (await call.run(measure)).model_copy(update={"model": served.info})
    service.metrics.count_answer("cover", served.info, call.client)
    return answer


def _check_plot_form(form: FormData, *other_fields: str) -> None:
    check_fields(form, "image", *other_fields)
    if len(form.getlist("image")) > 1:
        raise InputError("image: send one photo of the plot in each request.")
