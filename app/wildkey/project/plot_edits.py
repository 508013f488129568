"""What a person says of a plot's species: which are there, how abundant they are, and where they grow."""

from collections.abc import Iterator

from wildkey.base.errors import InputError
from wildkey.photos.marks import Mark
from wildkey.project.changes import Decided
from wildkey.project.edits import MOST_MARKS, MOST_SPECIES, AboutSpecies, AbundanceEdit, Edit, MarkEdit
from wildkey.project.entries import Entry
from wildkey.project.facts import NamedMark, SpeciesChoice
from wildkey.project.names import Names
from wildkey.project.plot_lists import candidates_of, subject_of
from wildkey.records.abundance import GivenAbundance, parse_abundance
from wildkey.taxonomy.taxa import Taxon


class SpeciesEditor:
    """Applies an edit to a copy of the plot's choices."""

    def __init__(self, entry: Entry, edit: Edit, names: Names) -> None:
        self._entry, self._names, self._answer = entry, names, entry.plot_answer
        self.species = dict(entry.choices.species)
        self._abundance, self._marks = dict(entry.choices.abundance), dict(entry.choices.marks)
        for subject in edit.remove_marks or ():
            self._marks.pop(subject, None)
        for mark in edit.marks or ():
            self._add_mark(mark)
        for value in edit.abundance or ():
            self._set_abundance(value)
        for each in edit.species or ():
            self._choose(self._taxon(each), None if each.choice == "undecided" else each.choice == "accepted")
        if len(self.species) > max(MOST_SPECIES, len(entry.choices.species)):
            raise InputError(f"species: a plot can have decisions on at most {MOST_SPECIES:,} species.")
        if len(self._marks) > MOST_MARKS:
            raise InputError(f"marks: a plot can have at most {MOST_MARKS} boxes and points.")

    def decisions(self) -> Iterator[Decided]:
        choices, photo = self._entry.choices, next(iter(self._entry.files), None)
        yield from Decided.differences("species", choices.species, self.species)
        yield from Decided.differences("abundance", choices.abundance, self._abundance)
        yield from Decided.differences("marks", choices.marks, self._marks, photo)

    def _taxon(self, named: AboutSpecies) -> Taxon:
        known = [*candidates_of(self._answer), *(choice.taxon for choice in self.species.values())]
        return self._names.resolve("plants", named.name, named.class_id, known)

    def _choose(self, taxon: Taxon, is_present: bool | None) -> None:
        subject = subject_of(taxon, self._answer, self.species)
        if is_present is None:
            self.species.pop(subject, None)
        elif subject not in self.species or self.species[subject].is_present != is_present:
            self.species[subject] = SpeciesChoice(taxon=taxon, is_present=is_present)

    def _set_abundance(self, edit: AbundanceEdit) -> None:
        taxon = self._taxon(edit)
        subject = subject_of(taxon, self._answer, self._abundance)
        if not edit.text:
            self._abundance.pop(subject, None)
            return
        try:
            abundance = parse_abundance(edit.text, edit.scale)
        except InputError as error:
            raise InputError(f"{taxon.species}: {error}") from None
        self._abundance[subject] = GivenAbundance(taxon=taxon, abundance=abundance)
        self._choose(taxon, True)

    def _add_mark(self, edit: MarkEdit) -> None:
        """Its place is its id, so marking the same place again renames it."""
        photo, taxon = self._entry.plot_photo(), self._taxon(edit)
        numbers = [round(each) for each in edit.box or edit.point or ()]
        try:
            box = Mark(tuple(numbers)).box_in(photo.width, photo.height, grid=1)
        except InputError as error:
            raise InputError(f"marks: {error}.") from None
        mark = NamedMark(taxon=taxon, box=box) if edit.box else NamedMark(taxon=taxon, point=(numbers[0], numbers[1]))
        self._marks[",".join(map(str, mark.place))] = mark
        if self._entry.has_in_frame(mark):
            self._choose(taxon, True)
