"""Telling real change in a plot's species list from what a slightly different photo would have done."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from wildkey.plots.answer import PlotAnswer, PlotSpecies
from wildkey.plots.decision import log_odds
from wildkey.taxonomy.taxa import TaxonKey

Verdict = Literal["gained", "lost", "uncertain", "kept"]

_OUTERMOST = 0.75  # in tiles from the edge: the centres of the outermost lie at a half, and those of the next at 1
_NEAR_MISS_MARGINS = 1.5  # times the usual move, for a species that neither visit lists


@dataclass(frozen=True)
class ListChange:
    species: PlotSpecies  # as the later visit has it, or else the earlier one
    verdict: Verdict  # `uncertain`: only one visit lists it, but reframing could explain that


def compare_visits(before: PlotAnswer, after: PlotAnswer) -> list[ListChange]:
    """Every species that either visit lists, those of the later one first. Both must come from one model.

    After them come any that only just missed one list, and were nowhere near the other.
    """
    listed_before, listed_after = ({species.key: species for species in each.species} for each in (before, after))
    scores_before, scores_after = _scores(before), _scores(after)
    needed = before.settings.margin + after.settings.margin
    changes = []
    only_before = {key: species for key, species in listed_before.items() if key not in listed_after}
    for key, species in (listed_after | only_before).items():
        earlier, later = scores_before.get(key, 0.0), scores_after.get(key, 0.0)
        rise = log_odds(later) - log_odds(earlier)
        verdict: Verdict = "uncertain"
        if key in listed_before and key in listed_after:
            verdict = "kept"
        elif key in listed_after and rise > needed and not _hangs_on_the_edge(species, after):
            verdict = "gained"
        elif key in listed_before and -rise > needed and not _hangs_on_the_edge(species, before):
            verdict = "lost"
        changes.append(ListChange(species, verdict))
    changes += [ListChange(species, "gained") for species in _near_misses(after, before, _NEAR_MISS_MARGINS * needed)]
    changes += [ListChange(species, "lost") for species in _near_misses(before, after, _NEAR_MISS_MARGINS * needed)]
    return changes


def _near_misses(visit: PlotAnswer, other: PlotAnswer, needed: float) -> list[PlotSpecies]:
    """The visit's borderline runners-up whose log odds lie more than `needed` above those at the `other` visit."""
    scores, listed = _scores(other), {species.key for species in other.species}
    return [
        species
        for species in visit.below_threshold
        if species.borderline
        and species.key not in listed
        and log_odds(species.score) - log_odds(scores.get(species.key, 0.0)) > needed
        and not _hangs_on_the_edge(species, visit)
    ]


def _hangs_on_the_edge(species: PlotSpecies, visit: PlotAnswer) -> bool:
    """Whether it is borderline and best seen in an outermost tile, so that the other photo may have cut it off."""
    if not species.borderline or not species.boxes:
        return False
    left, top, right, bottom = species.boxes[0]
    centre, corners = complex(left + right, top + bottom) / 2, [complex(*corner) for corner in visit.corners]
    sides = pairwise(corners + corners[:1])
    to_the_edge = min(abs(((centre - start) / (end - start)).imag * abs(end - start)) for start, end in sides)
    return to_the_edge < _OUTERMOST * min(right - left, bottom - top)


def _scores(answer: PlotAnswer) -> dict[TaxonKey, float]:
    return {key: species.score for key, species in answer.candidates.items()}
