"""Telling real change in a plot's species list from what a slightly different photo would have done."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from wildkey.photos.regions import Region
from wildkey.plots.answer import PlotAnswer, PlotSpecies
from wildkey.plots.decision import log_odds
from wildkey.taxonomy.taxa import TaxonKey

Verdict = Literal["gained", "lost", "uncertain", "kept"]

_OUTERMOST = 0.75  # in tiles from the edge: the centres of the outermost lie at a half, and those of the next at 1
_NEAR_MISS_MOVES = 1.5  # times the usual move, for a species that neither visit lists
_SAME_PLACE_MOVES = 2.0  # and for one that both see in the same place, which is likely one plant cut differently
_SAME_PLACE = 0.75  # in tiles between two centres: overlapping tiles lie a half apart, and neighbours 1


@dataclass(frozen=True)
class ListChange:
    species: PlotSpecies  # as the later visit has it, or else the earlier one
    verdict: Verdict  # `uncertain`: only one visit lists it, but reframing could explain that


def compare_visits(before: PlotAnswer, after: PlotAnswer) -> list[ListChange]:
    """Every species that either visit lists, those of the later one first. Both must come from one model.

    After them come any that only just missed one list, and were nowhere near the other.
    """
    listed_before, listed_after = ({species.key: species for species in each.species} for each in (before, after))
    real = {key: ListChange(species, "gained") for key, species in _only_at(after, before).items()}
    real |= {key: ListChange(species, "lost") for key, species in _only_at(before, after).items()}
    only_before = {key: species for key, species in listed_before.items() if key not in listed_after}
    listed = listed_after | only_before
    changes = [
        real.get(key) or ListChange(species, "kept" if key in listed_before and key in listed_after else "uncertain")
        for key, species in listed.items()
    ]
    return changes + [change for key, change in real.items() if key not in listed]


def _only_at(visit: PlotAnswer, other: PlotAnswer) -> dict[TaxonKey, PlotSpecies]:
    """The visit's species, and its borderline runners-up, that the `other` doesn't list and saw far more faintly."""
    seen, listed = other.candidates, {species.key for species in other.species}
    needs = [(species, 1.0) for species in visit.species]
    needs += [(species, _NEAR_MISS_MOVES) for species in visit.below_threshold if species.borderline]
    return {
        species.key: species
        for species, moves in needs
        if species.key not in listed and _stands_out(species, visit, seen.get(species.key), other, moves)
    }


def _stands_out(
    species: PlotSpecies, visit: PlotAnswer, fainter: PlotSpecies | None, other: PlotAnswer, moves: float
) -> bool:
    """Whether a visit's species outscores itself at the `other` visit, `fainter`, by more than reframing explains."""
    usual_move = visit.settings.margin + other.settings.margin
    rise = log_odds(species.score) - log_odds(fainter.score if fainter else 0.0)
    if rise <= moves * usual_move or _hangs_on_the_edge(species, visit):
        return False
    if rise > _SAME_PLACE_MOVES * usual_move or not (fainter and fainter.boxes and species.boxes):
        return True
    tiles = np.array([_best_tile(species, visit), _best_tile(fainter, other)])
    apart, sides = np.ptp(tiles.mean(axis=1), axis=0), np.ptp(tiles, axis=1).max(axis=0)
    return bool((apart > _SAME_PLACE * sides).any())


def _best_tile(species: PlotSpecies, visit: PlotAnswer) -> NDArray[np.float64]:
    """Its corners [4, 2] in the frame's unit square, where two photos of a plot can be compared."""
    return Region(tuple(visit.corners)).in_unit_square(np.array(Region.from_box(species.boxes[0]).corners))


def _hangs_on_the_edge(species: PlotSpecies, visit: PlotAnswer) -> bool:
    """Whether it is borderline and best seen in an outermost tile, so that the other photo may have cut it off."""
    if not species.borderline or not species.boxes:
        return False
    left, top, right, bottom = species.boxes[0]
    centre, corners = complex(left + right, top + bottom) / 2, [complex(*corner) for corner in visit.corners]
    sides = pairwise(corners + corners[:1])
    to_the_edge = min(abs(((centre - start) / (end - start)).imag * abs(end - start)) for start, end in sides)
    return to_the_edge < _OUTERMOST * min(right - left, bottom - top)
