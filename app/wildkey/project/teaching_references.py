"""Bringing a bundle's references into line with a project's decisions.

Each reference carries its record's uid, so a changed or withdrawn decision undoes exactly what it taught.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from sqlite3 import Connection

from wildkey.model import edits
from wildkey.model.bundle import Bundle
from wildkey.model.fitting import fit
from wildkey.model.learning import Added, LabelledPhoto, add_references, embed_photos, with_ground
from wildkey.model.references import PhotoNote
from wildkey.project.lessons import Lesson, LessonReport, read_lessons
from wildkey.project.teaching import Teacher
from wildkey.taxonomy.taxa import Taxa, Taxon


@dataclass(frozen=True)
class Revision:
    bundle: Bundle
    taught: Sequence[PhotoNote] = ()
    forgotten: int = 0
    new_species: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.taught or self.forgotten)

    def report(self, before: Bundle) -> LessonReport:
        return LessonReport(
            model=before.manifest.name,
            version_before=before.version,
            forgotten=self.forgotten,
            new_species=self.new_species,
            problems=self.problems,
        )


def uids_with_topic(database: Connection, topic: str) -> set[str]:
    """The records that ever had such a decision. Another project may hold the same photos, and what it taught stays."""
    query = "SELECT uid FROM records WHERE id IN (SELECT record FROM decisions WHERE topic = ?)"
    return {uid for (uid,) in database.execute(query, (topic,))}


def label_of(taxa: Taxa, taxon: Taxon, synonyms: Iterable[Taxon] = ()) -> int:
    """A new species is added to `taxa`. A name may come from another model, whose class ids mean nothing here."""
    foreign = taxon.model_copy(update={"class_id": None})
    found = (label for each in (taxon, foreign, *synonyms) for label in taxa.find(each))
    return label if (label := next(found, None)) is not None else taxa.include(foreign)


def revise_references(
    teacher: Teacher, before: Bundle, taxa: Taxa, wanted: Sequence[LabelledPhoto], ours: Collection[str]
) -> Revision:
    """Of the records whose uids are `ours`, the bundle then holds just `wanted`, whose labels are those of `taxa`."""
    held = list(zip(before.references.notes, before.references.labels.tolist(), strict=True))
    staying = {_identity(photo.note, photo.label) for photo in wanted}
    stale = {at for at, each in enumerate(held) if _record_of(each[0]) in ours and _identity(*each) not in staying}
    kept = {(_pixels(note), label) for at, (note, label) in enumerate(held) if at not in stale}
    fresh = [photo for photo in wanted if (_pixels(photo.note), photo.label) not in kept]
    if not fresh and not stale:
        return Revision(before)

    added = _exchanged(teacher, replace(before, taxa=taxa), stale, fresh)
    problems = [problem.replace(str(teacher.project.folder), "the project") for problem in added.problems]
    bundle, taught = added.bundle, added.bundle.references.notes[len(held) - len(stale) :]
    if not taught and not stale:
        return Revision(before, problems=problems)
    with teacher.project.reading() as database:
        introduced = _introduced(read_lessons(database, before.recipe.task), before)
    counts, new_labels = bundle.references.photo_counts(len(taxa)).tolist(), range(len(before.taxa), len(taxa))
    withdrawn = {held[at][1] for at in stale if taxa[held[at][1]].species in introduced}
    ours_alone = [*withdrawn, *new_labels]  # a names head would know these without photos
    new_species = [taxa[label].species for label in new_labels if counts[label]]
    bundle = edits.remove_species(bundle, [label for label in ours_alone if not counts[label]])
    after = fit(with_ground(edits.remove(bundle), teacher.engine), teacher.engine, teacher.trainer).bundle
    return Revision(after, taught, len(stale), new_species, problems)


def _record_of(note: PhotoNote) -> str:
    """A box's observation is its plot, with all the visits."""
    return note.table_id if note.cut_from else note.observation_id


def _pixels(note: PhotoNote) -> tuple[str, str]:
    return note.cut_from or note.digest, note.box


def _identity(note: PhotoNote, label: int) -> tuple[object, ...]:
    """A reference is taught anew when anything but its file's name has changed."""
    return _pixels(note), note._replace(name="", digest=""), label


def _exchanged(teacher: Teacher, bundle: Bundle, stale: Collection[int], fresh: Sequence[LabelledPhoto]) -> Added:
    """Labels keep their meaning throughout, so species that lose their photos go only afterwards."""
    labels = bundle.references.labels.clone()
    labels[list(stale)] = -1
    bundle = replace(bundle, references=bundle.references.relabelled(labels))
    embedded = embed_photos(bundle, fresh, teacher.engine, thumbnails=teacher.thumbnails)
    return add_references(bundle, fresh, teacher.track(embedded, len(fresh), "Learning photos"))


def _introduced(lessons: Sequence[Lesson], bundle: Bundle) -> set[str]:
    """The species that this bundle has from the project. What was new to another model may be this one's own."""
    species, version = set[str](), bundle.version
    for report in (lesson.report for lesson in lessons if not lesson.is_taken_back):
        if report.version_after == version or report.model == bundle.manifest.name:
            species.update(report.new_species)
            version = report.version_before
    return species
