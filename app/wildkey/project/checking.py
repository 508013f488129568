"""Turning a person's edit into decisions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wildkey.base.errors import InputError, TooLargeError
from wildkey.fungi.answer import FungiAnswer
from wildkey.photos.regions import Point, frame_region
from wildkey.project.changes import Change, Decided, check_revision
from wildkey.project.edits import Edit, Seen
from wildkey.project.entries import Entry, entry_by_uid
from wildkey.project.errors import ConflictError
from wildkey.project.facts import Check
from wildkey.project.names import Names
from wildkey.project.plot_edits import SpeciesEditor
from wildkey.records.details import Details
from wildkey.records.record import unscored
from wildkey.taxonomy.taxa import Taxon

_MOST_SPECIES_DECISIONS = 10_000  # in one edit, which every other writer waits for
_ONLY_FOR = {
    "observation": ("name",),
    "plot": ("plot_id", "threshold", "species", "abundance", "marks", "remove_marks", "corners"),
}


def edit_records(change: Change, records: Sequence[Seen], edit: Edit, names: Names) -> list[Entry]:
    """Apply one edit to each of the records. If any can't take it, the caller's transaction saves none."""
    if len(records) * (len(edit.species or ()) + len(edit.abundance or ())) > _MOST_SPECIES_DECISIONS:
        raise TooLargeError(f"One edit can make {_MOST_SPECIES_DECISIONS:,} decisions on species. Split it up.")
    edited = []
    for seen in {each.uid: each for each in records}.values():
        entry = entry_by_uid(change.database, seen.uid)
        decisions = list(_decisions(entry, edit, names, len(records)))
        if decisions or not _is_as_wanted(entry, edit, seen.revision):
            check_revision(entry, seen.revision, rests_on_answer=bool(edit.checked) and edit.name is None)
        for decided in decisions:
            change.decide(entry.number, *decided)
        edited.append(change.settle(entry.number) if decisions else entry)
    return edited


def check_of_plot(entry: Entry) -> Check:
    """What marking the plot as checked would now settle."""
    taxa = [each.taxon for each in entry.plot_list if each.is_listed]
    return Check(taxa=taxa, answer=entry.current and entry.current.id, threshold=entry.choices.threshold)


def _is_as_wanted(entry: Entry, edit: Edit, revision: int) -> bool:
    """For an edit that changes nothing. Whoever accepts the model's answer must hear that another's check stands."""
    if not entry.exists:
        return False
    if not edit.checked or edit.name or (check := entry.choices.checked) is None:
        return True
    if isinstance(answer := entry.answer, FungiAnswer):
        return check.taxa[0].key == answer.predictions[0].key
    return entry.revision - 1 <= revision


def _decisions(entry: Entry, edit: Edit, names: Names, record_count: int) -> Iterator[Decided]:
    """Only those that change something."""
    for kind, fields in _ONLY_FOR.items():
        if entry.kind != kind and (field := next((each for each in fields if getattr(edit, each) is not None), None)):
            raise InputError(f"{field}: this is only for {kind}s, and {entry.label} is none.")
    if edit.corners is not None and (edit.checked or record_count > 1):
        raise InputError("corners: move the frame of one plot at a time, and look at its new list before checking it.")
    if edit.marks and record_count > 1:
        raise InputError("marks: mark one plot at a time.")
    wanted: dict[str, tuple[object, object]] = {
        **{topic: (getattr(edit, topic), getattr(entry.details, topic)) for topic in Details.model_fields},
        "set_aside": (edit.set_aside, bool(entry.choices.set_aside)),
        "date": (edit.date and edit.date.isoformat(), entry.date),
        "place": (edit.place, entry.place),
        "plot_id": (edit.plot_id, entry.plot_id),
        "threshold": (edit.threshold, entry.plot_answer and entry.plot_answer.settings.threshold),
        "corners": (None if edit.corners is None else _frame(entry, edit.corners), entry.corners or []),
    }
    changed = {topic: new for topic, (new, old) in wanted.items() if new is not None and new != old}
    yield from (Decided(topic, value) for topic, value in changed.items())

    editor = SpeciesEditor(entry, edit, names)
    yield from editor.decisions()

    threshold = changed.get("threshold", entry.choices.threshold)
    choices = entry.choices.model_copy(update={"species": editor.species, "threshold": threshold})
    entry = replace(entry, choices=choices)
    if (check := _check(entry, edit, names)) != entry.choices.checked:
        yield Decided("checked", check)
    if (edit.checked or edit.name) and entry.choices.set_aside and edit.set_aside is None:
        yield Decided("set_aside", False)


def _check(entry: Entry, edit: Edit, names: Names) -> Check | None:
    """A checked plot's list stays in force while it is edited, until it is checked again."""
    earlier = entry.choices.checked
    if edit.checked is False:
        if edit.name:
            raise InputError("name: naming a specimen checks it, so `checked` can't be false.")
        return None
    if not (edit.checked or edit.name):
        return earlier
    if entry.kind == "plot":
        check = check_of_plot(entry)
        is_own_list = bool(check.taxa) and not entry.answers  # as where no plants model is served
        if entry.status == "waiting" and not is_own_list:
            raise ConflictError(f"{entry.label} is still waiting for the model's list.")
        return earlier if earlier and earlier.is_like(check) else check
    if edit.name is None:
        return earlier or Check(taxa=[_best_match(entry)], answer=entry.current and entry.current.id)
    answer = entry.answer if isinstance(entry.answer, FungiAnswer) else None
    taxon = names.resolve("fungi", edit.name, edit.class_id, answer.predictions if answer else [])
    is_same = earlier is not None and earlier.taxa[0].key == taxon.key
    return earlier if is_same else Check(taxa=[taxon], answer=entry.current and entry.current.id)


def _best_match(entry: Entry) -> Taxon:
    if not isinstance(entry.answer, FungiAnswer) or entry.answer.unfamiliar:
        raise InputError(f"The model has no name for {entry.label} to accept. Name it, or set it aside.")
    return unscored(entry.answer.predictions[0])


def _frame(entry: Entry, corners: list[list[float]]) -> list[Point]:
    photo = entry.plot_photo()
    try:
        points = [(x, y) for x, y in corners]
        return list(frame_region(points, photo.width, photo.height).corners) if points else []
    except (InputError, ValueError):
        raise InputError(
            "Those corners don't outline a frame. Keep all four on the photo and well apart, with no dent."
        ) from None
