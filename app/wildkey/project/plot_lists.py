"""A plot's species list under a person's threshold, with the species that they accepted, rejected and added."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, Field

from wildkey.plots.answer import PlotAnswer, PlotSpecies
from wildkey.plots.decision import decide
from wildkey.project.facts import Choices, SpeciesChoice
from wildkey.records.abundance import Abundance, GivenAbundance
from wildkey.records.record import unscored
from wildkey.taxonomy.names import name_key
from wildkey.taxonomy.taxa import Taxon


class AbundanceView(Abundance):
    text: str = Field(description="As a person would type it.")
    by: str = Field(description="Empty for a person who gave no name.")


class ListedSpecies(BaseModel):
    taxon: Taxon
    is_listed: bool = Field(description="Whether it counts as present.")
    choice: Literal["accepted", "rejected"] | None = Field(description="Null leaves it to the threshold.")
    candidate: int | None = Field(
        description="Its position in the answer's `species` followed by `below_threshold`, as in the map's cells. "
        "Null for a species that a person added."
    )
    is_borderline: bool = Field(False, description="A slightly different frame could change the model's mind.")
    abundance: AbundanceView | None = Field(None, description="Only a listed species has one.")


def under_threshold(answer: PlotAnswer, threshold: float | None) -> PlotAnswer:
    """Without a threshold it is decided again too, since older answers don't say which species are borderline."""
    settings = answer.settings if threshold is None else answer.settings.model_copy(update={"threshold": threshold})
    return answer.model_copy(update=decide(answer.species + answer.below_threshold, answer.map, settings))


def species_list(answer: PlotAnswer | None, choices: Choices, abundance_by: Mapping[str, str]) -> list[ListedSpecies]:
    """Every candidate, best first, and then the species that a person added."""
    species = _chosen(answer, choices.species)
    add_abundance([each for each in species if each.is_listed], choices, abundance_by)
    return species


def add_abundance(species: Sequence[ListedSpecies], choices: Choices, given_by: Mapping[str, str]) -> None:
    taxa = [each.taxon for each in species]
    for subject, given in choices.abundance.items():
        if (at := position_of(given.taxon, taxa)) is not None:
            species[at].abundance = AbundanceView(
                **vars(given.abundance), text=str(given.abundance), by=given_by[subject]
            )


def _chosen(answer: PlotAnswer | None, choices: Mapping[str, SpeciesChoice]) -> list[ListedSpecies]:
    candidates = candidates_of(answer)
    chosen: dict[int, SpeciesChoice] = {}
    added = []
    for choice in choices.values():
        if (position := position_of(choice.taxon, candidates)) is not None:
            chosen[position] = choice
        elif choice.is_present:
            added.append(ListedSpecies(taxon=choice.taxon, is_listed=True, choice="accepted", candidate=None))
    passing = len(answer.species) if answer else 0
    return [
        ListedSpecies(
            taxon=unscored(species),
            is_listed=chosen[at].is_present if at in chosen else at < passing,
            choice=None if at not in chosen else "accepted" if chosen[at].is_present else "rejected",
            candidate=at,
            is_borderline=species.borderline,
        )
        for at, species in enumerate(candidates)
    ] + added


def candidates_of(answer: PlotAnswer | None) -> list[PlotSpecies]:
    return answer.species + answer.below_threshold if answer else []


def position_of(taxon: Taxon, among: Sequence[Taxon]) -> int | None:
    """By name, or else by a former name. Class ids differ between models, so they only tell namesakes apart."""
    name = name_key(taxon.species)
    found = [at for at, other in enumerate(among) if name_key(other.species) == name]
    found = found or [at for at, other in enumerate(among) if name in map(name_key, other.aliases)]
    return next((at for at in found if among[at].class_id == taxon.class_id), found[0] if found else None)


def subject_of(taxon: Taxon, answer: PlotAnswer | None, choices: Mapping[str, SpeciesChoice | GivenAbundance]) -> str:
    """What decisions on this species are filed under: the same as earlier ones, whatever it was then called."""
    candidates, name = candidates_of(answer), name_key(taxon.species)
    position = position_of(taxon, candidates)
    for subject, choice in choices.items():
        if position is not None and position_of(choice.taxon, candidates) == position:
            return subject
    has_namesakes = sum(name_key(other.species) == name for other in candidates) > 1
    return f"{name}|{taxon.class_id}" if has_namesakes else name
