"""Teaching a fungi bundle from a project's checked specimens."""

from collections.abc import Collection, Sequence
from pathlib import PureWindowsPath

from wildkey.fungi.answer import FungiAnswer
from wildkey.model.bundle import Bundle
from wildkey.model.learning import LabelledPhoto
from wildkey.model.references import PhotoNote
from wildkey.project.entries import Entry
from wildkey.project.lessons import Figures, LessonReport
from wildkey.project.plot_lists import position_of
from wildkey.project.teaching import NothingToLearnError, Teacher, is_drawn_for_testing
from wildkey.project.teaching_references import label_of, revise_references, uids_with_topic
from wildkey.taxonomy.common_fungi import common_fungi_checklist
from wildkey.taxonomy.taxa import Taxon

_FEWEST_TO_HOLD_OUT = 20  # with fewer checked records, each is worth more as a teacher than as a test


def teach_fungi(teacher: Teacher, before: Bundle) -> tuple[Bundle, LessonReport]:
    with teacher.project.reading() as database:
        ours = uids_with_topic(database, "checked")
    taxa, entries = before.taxa.copy(), teacher.teachers("observation")
    labels = {entry.number: label_of(taxa, entry.taxa[0], _synonyms(entry.taxa[0])) for entry in entries}
    tested = _held_out(entries, labels, before, ours)
    untaught = {entry.number for entry in tested}
    wanted = [photo for each in entries if each.number not in untaught for photo in _photos(teacher, each, labels)]
    revision = revise_references(teacher, before, taxa, wanted, ours)
    if revision.is_empty:
        raise NothingToLearnError(_why_nothing(len(entries), len(tested), revision.problems))
    report = revision.report(before)
    report.taught = len({note.observation_id for note in revision.taught})
    if tested:
        truths = [taxa[labels[each.number]] for each in tested]
        report.held_out = _figures(teacher, tested, truths, before, revision.bundle)
    return revision.bundle, report


def _synonyms(taxon: Taxon) -> list[Taxon]:
    common = common_fungi_checklist()
    return [] if (entry := common.entry_for(taxon)) is None else list(map(Taxon.named, common.names_of(entry)))


def _held_out(entries: Sequence[Entry], labels: dict[int, int], bundle: Bundle, ours: Collection[str]) -> list[Entry]:
    """Never a record that the bundle holds a photo of, nor one whose species would be left with no photo."""
    if len(entries) < _FEWEST_TO_HOLD_OUT:
        return []
    notes = bundle.references.notes
    seen = {note.digest for note in notes} | {note.observation_id for note in notes}
    drawn = {each.number for each in entries if is_drawn_for_testing(each.uid)}
    drawn -= {each.number for each in entries if not seen.isdisjoint([str(each.uid), *each.files])}
    references = zip(notes, bundle.references.labels.tolist(), strict=True)
    covered = {label for note, label in references if note.observation_id not in ours}
    covered |= {label for number, label in labels.items() if number not in drawn}
    tested = []
    for entry in entries:
        if entry.number in drawn and labels[entry.number] in covered:
            tested.append(entry)
        covered.add(labels[entry.number])
    return tested


def _photos(teacher: Teacher, entry: Entry, labels: dict[int, int]) -> list[LabelledPhoto]:
    details = entry.details
    note = PhotoNote("", str(entry.uid), habitat=details.habitat, substrate=details.substrate)
    note = note.found_at(entry.date, entry.coordinates)
    return [
        LabelledPhoto(
            str(teacher.project.photos.path(file)),
            labels[entry.number],
            note._replace(digest=file.digest, name=PureWindowsPath(photo.filename).name),
        )
        for photo in entry.photos
        if (file := entry.files.get(photo.digest))
    ]


def _figures(
    teacher: Teacher, tested: Sequence[Entry], truths: Sequence[Taxon], before: Bundle, after: Bundle
) -> Figures:
    def accuracy(bundle: Bundle, description: str) -> float:
        right = sum(
            position_of(truth, answer.predictions[:1]) is not None
            for truth, answer in zip(truths, teacher.answers(bundle, tested, description), strict=True)
            if isinstance(answer, FungiAnswer)
        )
        return round(right / len(tested), 4)

    return Figures(
        measure="the share with the right name first",
        records=len(tested),
        before=accuracy(before, "Testing the old model"),
        after=accuracy(after, "Testing the new model"),
    )


def _why_nothing(checked: int, tested: int, problems: Sequence[str]) -> str:
    if problems:
        return " ".join(["There is nothing new to learn from photos that can be read.", *problems[:3]])
    if not checked:
        return "There is nothing to learn: no specimen with photos is checked under a species' name."
    held_out = f" The other {tested:,} are held out, to test it." if tested else ""
    return f"There is nothing new to learn: the model already has {checked - tested:,} checked records.{held_out}"
