"""The routes for looking through a project's records, and for deciding about them."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal
from uuid import UUID

from fastapi import Query, Response
from pydantic import BaseModel, ConfigDict, Field

from wildkey.project.changes import Change, take_back
from wildkey.project.checking import edit_records
from wildkey.project.edits import Edit, Revision, Seen
from wildkey.project.entries import Entry, entry_by_number, entry_by_uid, find_photo
from wildkey.project.errors import NotFoundError
from wildkey.project.facts import KIND_OF, TASK_OF, Kind, NamingTask
from wildkey.project.gallery import FilterValues, Gallery, Search, filter_values, gallery, names_in_use
from wildkey.project.jobs import have_answered
from wildkey.project.names import FoundName, Names
from wildkey.project.regrouping import regroup_seen
from wildkey.project.summaries import Card, card_of
from wildkey.project.views import RecordView, view_of
from wildkey.service.calls import Call, MayChange, MayRead
from wildkey.service.project_calls import Number, Who, models_of, project_router, read, write
from wildkey.taxonomy.names import MAX_NAME_LENGTH

_SIDES = {"thumbnail": 384, "screen": 1600, "zoom": 4096}  # pixels
_MOST_AT_ONCE = 500
_MOST_ANSWERED_AT_ONCE = 8  # more are left to a job

SeenRecords = Annotated[list[Seen], Field(min_length=1, max_length=_MOST_AT_ONCE)]

router = project_router()


class RecordEdit(Edit):
    revision: Revision


class ManyEdits(Edit):
    records: SeenRecords


class Regrouping(BaseModel):
    model_config = ConfigDict(extra="forbid")

    records: SeenRecords
    groups: list[list[str]] | None = Field(
        None, description="Photo ids, a list for each specimen. Null joins them all."
    )


class Saved(BaseModel):
    change: int | None = Field(description="For taking it back. Null if all was already as asked.")
    records: list[Card]


class SavedRecord(BaseModel):
    change: int | None = Field(description="For taking it back. Null if all was already as asked.")
    record: RecordView


@router.get("/records", summary="A page of the gallery, or of the queue")
async def list_records(call: MayRead, search: Annotated[Search, Query()]) -> Gallery:
    return await read(call, partial(gallery, search=search))


@router.get("/filters", summary="The values that the gallery's filters can take")
async def list_filter_values(call: MayRead, kind: Kind | None = None) -> FilterValues:
    return await read(call, partial(filter_values, kind=kind))


@router.get("/records/{uid}", summary="One record, with its candidates and history")
async def read_record(call: MayRead, uid: UUID) -> RecordView:
    return await read(call, lambda database: view_of(database, entry_by_uid(database, uid)))


@router.post("/records/{uid}", summary="Decide about one record")
async def edit_record(call: MayChange, who: Who, uid: UUID, edit: RecordEdit) -> SavedRecord:
    change, _ = await _save(call, who, partial(_edit, call, [Seen(uid=uid, revision=edit.revision)], edit))
    return SavedRecord(change=change, record=await read_record(call, uid))


@router.post("/records", summary="Decide the same about many records: all of them, or none")
async def edit_many_records(call: MayChange, who: Who, edit: ManyEdits) -> Saved:
    return _saved(*await _save(call, who, partial(_edit, call, edit.records, edit)))


@router.post("/regroup", summary="Split or join specimens")
async def regroup_records(call: MayChange, who: Who, asked: Regrouping) -> Saved:
    return _saved(*await _save(call, who, partial(regroup_seen, records=asked.records, groups=asked.groups)))


@router.post("/changes/{change}/undo", summary="Take a change back, wholly or on one record")
async def undo_change(call: MayChange, who: Who, change: Number, record: UUID | None = None) -> Saved:
    _, entries = await _save(call, who, partial(take_back, earlier=change, only=record))
    return _saved(None, entries)


@router.get("/names", summary="Search for a name, at any rank")
async def search_names(
    call: MayRead,
    task: NamingTask,
    q: Annotated[str, Query(max_length=MAX_NAME_LENGTH)],
    limit: Annotated[int, Query(ge=1, le=100)] = 12,
    model: str | None = None,
) -> list[FoundName]:
    index = models_of(call).name_index(task, model)
    return await read(call, lambda database: index.search(q, limit, names_in_use(database, KIND_OF[task])))


@router.get(
    "/photos/{photo}",
    summary="A photo as an upright JPEG with no metadata",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {"schema": {"type": "string", "format": "binary"}}}}},
)
async def read_photo(call: MayRead, photo: str, size: Literal["thumbnail", "screen", "zoom"] = "screen") -> Response:
    files, side, engine = models_of(call).project.photos, _SIDES[size], call.service.engine
    if (stored := await read(call, partial(find_photo, digest=photo))) is None:
        raise NotFoundError("The project has no such photo.")

    def jpeg() -> bytes:
        if (made := files.kept_jpeg(stored, side)) is None:
            with call.service.photo_readers:
                opened = files.open(stored, "The photo", call.service.settings)
                with engine.decoding_pixels.claim(opened.decoding_pixels(1), call.ticket):
                    made = opened.thumbnail(side)
            if size == "thumbnail":
                files.keep_jpeg(stored, side, made)
        return made

    headers = {"Cache-Control": "private, max-age=86400, immutable", "Vary": "Authorization"}
    return Response(await call.run(jpeg), media_type="image/jpeg", headers=headers)


def _edit(call: Call, records: list[Seen], edit: Edit, change: Change) -> list[Entry]:
    return edit_records(change, records, edit, Names(models_of(call).name_index))


async def _save(call: Call, who: str, work: Callable[[Change], list[Entry]]) -> tuple[int | None, list[Entry]]:
    """Then answers the records whose photos or frame changed. Returns the change, and the records as they stand."""
    entries, change = await write(call, who, lambda change: (work(change), change.id))
    if waiting := [each for each in entries if each.exists and each.files and each.current is None and each.was_recut]:
        await call.run(partial(_answer, call, who, waiting))
        entries = await read(call, lambda database: [entry_by_number(database, each.number) for each in entries])
    return change, entries


def _answer(call: Call, who: str, entries: list[Entry]) -> None:
    """With the model that answered them before, if it is still served."""
    models, task = models_of(call), TASK_OF[entries[0].kind]
    earlier = next((entry.answers[-1].model for entry in entries if entry.answers), None)
    if (served := models.served(task, earlier)) is None:
        return
    if len(entries) <= _MOST_ANSWERED_AT_ONCE:
        deque(models.answerer(served).answer([entry.number for entry in entries]), maxlen=0)
    else:
        with models.project.writing() as database:
            have_answered(database, task, who, served.info.name)


def _saved(change: int | None, entries: list[Entry]) -> Saved:
    return Saved(change=change, records=[card_of(entry) for entry in entries if entry.exists])
