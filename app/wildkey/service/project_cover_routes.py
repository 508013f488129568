"""The routes for cover from points on a project's plots."""

from functools import partial
from uuid import UUID

from pydantic import BaseModel, Field

from wildkey.project.changes import Change
from wildkey.project.cover_labels import LabelsEdit, LabelsView, edit_labels, view_labels
from wildkey.project.entries import entry_by_uid
from wildkey.project.points import PointsEdit, PointsView, edit_points, view_points
from wildkey.service.calls import MayChange, MayRead
from wildkey.service.project_calls import Who, models_of, project_router, read, write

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
