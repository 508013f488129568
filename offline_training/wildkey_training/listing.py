"""What a bundle holds, for `wildkey bundle list`, and what an edit changed."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Self

from pydantic import BaseModel

from wildkey.base.console import counted, some_of
from wildkey.cover.edits import photos_with
from wildkey.model.bundle import Bundle
from wildkey.model.info import ModelInfo, Task
from wildkey.taxonomy.taxa import Taxon
from wildkey_training.evaluation.display import print_table


class ListedPhoto(BaseModel):
    id: str
    name: str
    box: str  # empty unless it was cut from a plot
    table_id: str
    observation_id: str
    author: str
    license: str
    source: str


class ListedSpecies(Taxon):
    photos: list[ListedPhoto]


class Listing(BaseModel):
    model: ModelInfo
    task: Task
    format: int
    recipe: str
    checklist: str | None
    species: list[ListedSpecies]

    @classmethod
    def of(cls, bundle: Bundle, only: str | None = None) -> Self:
        taxa = bundle.flagged_taxa()
        photos = defaultdict(list)
        for label, note in zip(bundle.references.labels.tolist(), bundle.references.notes, strict=True):
            photos[label].append(ListedPhoto(id=note.id, **note._asdict()))
        for label, taxon in enumerate(taxa if bundle.taught else ()):
            photos[label] = [ListedPhoto(id=note.id, **note._asdict()) for note in photos_with(bundle, taxon.species)]
        labels = range(len(taxa)) if only is None else [taxa.label_of(only)]
        species = [ListedSpecies(**vars(taxa[label]), photos=photos[label]) for label in labels]
        return cls(
            model=bundle.info,
            task=bundle.recipe.task,
            format=bundle.manifest.format,
            recipe=bundle.recipe.name,
            checklist=taxa.checklist.name if taxa.checklist else None,
            species=sorted(species, key=lambda each: each.species),
        )

    def print(self, *, with_photos: bool) -> None:
        checklist = f", with the checklist {self.checklist}" if self.checklist else ""
        noun = "labels" if self.task == "cover" else "species"
        title = f"{self.model.name} {self.model.version}: {self.model.species_count:,} {noun}{checklist}"
        if with_photos:
            rows = [
                [
                    photo.id,
                    each.species,
                    f"{photo.name or photo.source} {photo.box}".strip(),
                    photo.observation_id,
                    photo.author,
                ]
                for each in self.species
                for photo in each.photos
            ]
            print_table(title, ["Photo", "Species", "File", "Observation", "Author"], rows)
            return
        headings = ["Species", "Photos", "Family", "Common name", "Former names"]
        rows = [
            [each.species, str(len(each.photos)), each.family or "", each.common_name or "", "; ".join(each.aliases)]
            for each in self.species
        ]
        if self.task == "fungi":
            headings.append("Known poisonous")
            rows = [
                [*row, "yes" if each.known_poisonous else "?"] for row, each in zip(rows, self.species, strict=True)
            ]
        print_table(title, headings, rows)


def differences(before: Bundle, after: Bundle) -> Iterator[str]:
    """What a person may not have expected of an edit."""
    old, new = ({taxon.wildkey_id: taxon.species for taxon in each.taxa} for each in (before, after))
    if added := [name for key, name in new.items() if key not in old]:
        yield f"New to the bundle: {some_of(added)}."
    if gone := [name for key, name in old.items() if key not in new]:
        yield f"No longer a species of its own: {some_of(gone)}."
    if removed := len(before.references) - len(after.references):
        yield f"Removed {counted(removed, 'photo')}."
