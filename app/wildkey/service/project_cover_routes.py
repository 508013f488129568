"""The routes for cover from points on a project's plots."""

from functools import partial
from pathlib import Path
from uuid import UUID

from pydantic import BaseModel, Field
from starlette.responses import FileResponse

from wildkey.base.errors import InputError
from wildkey.model.info import LOCK
from wildkey.model.saving import save_bundle
from wildkey.project.changes import Change
from wildkey.project.cover_labels import LabelsEdit, LabelsView, edit_labels, view_labels
from wildkey.project.cover_model import NO_POINTS
from wildkey.project.cover_views import CoverView, view_cover
from wildkey.project.downloads import download_name, zipped
from wildkey.project.entries import entry_by_uid
from wildkey.project.points import PointsEdit, PointsView, edit_points, view_points, write_points
from wildkey.service.calls import MayChange, MayRead
from wildkey.service.project_calls import A_FILE, Who, download, models_of, project_router, read, write

router = project_router()


class SavedPoints(BaseModel):
    change: int | None = Field(description="For taking it back. Null if all was already as asked.")
    view: PointsView


@router.get("/cover/labels", summary="The labels that points can have")
async def read_cover_labels(call: MayRead) -> LabelsView:
    return await read(call, partial(view_labels, fixed=models_of(call).fixed_labels))


@router.post("/cover/labels", summary="Add, rename, reorder or remove labels, or change their keys")
async def edit_cover_labels(call: MayChange, who: Who, edit: LabelsEdit) -> LabelsView:
    def save(change: Change) -> LabelsView:
        edit_labels(change.database, who, edit, fixed := models_of(call).fixed_labels)
        return view_labels(change.database, fixed)

    return await write(call, who, save)


@router.get("/records/{uid}/points", summary="A plot's labelled points, and the random ones to label next")
async def read_points(call: MayRead, uid: UUID) -> PointsView:
    return await read(call, lambda database: view_points(entry_by_uid(database, uid)))


@router.post("/records/{uid}/points", summary="Label points on a plot")
async def label_points(call: MayChange, who: Who, uid: UUID, edit: PointsEdit) -> SavedPoints:
    def save(change: Change) -> SavedPoints:
        entry = edit_points(change, uid, edit, models_of(call).fixed_labels)
        return SavedPoints(change=change.id, view=view_points(entry))

    return await write(call, who, save)


@router.get("/records/{uid}/cover", summary="A plot's cover and map, from the model as it is after the last label")
async def read_cover(call: MayRead, uid: UUID) -> CoverView:
    entry = await read(call, partial(entry_by_uid, uid=uid))
    entry.plot_photo()

    def view() -> CoverView:
        with call.service.photo_readers:
            return view_cover(models_of(call).cover(), entry, call.ticket)

    return await call.run(view)


@router.get("/cover/points", summary="Download the labelled points", response_class=FileResponse, responses=A_FILE)
async def download_points(call: MayRead) -> FileResponse:
    project = models_of(call).project

    def write_file(folder: Path) -> Path:
        path = folder / f"{download_name(project, 'points')}.csv"
        with project.reading() as database, path.open("w", encoding="utf-8-sig", newline="") as file:
            write_points(database, project.photos, file)
        return path

    return await download(call, write_file)


@router.get("/cover/bundle", summary="Download the cover model", response_class=FileResponse, responses=A_FILE)
async def download_cover_bundle(call: MayRead) -> FileResponse:
    models = models_of(call)

    def write_file(folder: Path) -> Path:
        if (bundle := models.cover().fitted()) is None:
            raise InputError(NO_POINTS)
        save_bundle(bundle, saved := folder / download_name(models.project, "cover"))
        (saved / LOCK).unlink(missing_ok=True)
        return zipped(saved)

    return await download(call, write_file)
