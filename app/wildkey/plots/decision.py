"""Deciding which candidates make a plot's species list, and summing that list up."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wildkey.plots.answer import GroupSummary, PlotMap, PlotSettings, PlotSpecies

RUNNER_UP_SCORE = 0.02


class PlotDecision(TypedDict):
    """The fields of an answer that follow from its scored candidates."""

    species: list[PlotSpecies]
    below_threshold: list[PlotSpecies]
    genera: list[GroupSummary]
    families: list[GroupSummary]
    unidentified_share: float
    map: PlotMap
    settings: PlotSettings


def listed_count(descending_scores: Sequence[float], threshold: float, top_k: int | None) -> int:
    """The rule for listing a species: how many of these, best first, make the list."""
    passing = next((at for at, score in enumerate(descending_scores) if score < threshold or not score), None)
    return len(descending_scores[:passing][:top_k])


def log_odds(scores: ArrayLike) -> NDArray[np.float64]:
    """The scale on which reframing moves low and high scores alike. Answers tell nothing of its far ends."""
    within = np.asarray(scores, dtype=np.float64).clip(RUNNER_UP_SCORE, 1 - RUNNER_UP_SCORE)
    return np.log(within / (1 - within))


def decide(candidates: Sequence[PlotSpecies], area: PlotMap, settings: PlotSettings) -> PlotDecision:
    """`area` refers to the candidates by position."""
    order = sorted(range(len(candidates)), key=lambda position: -candidates[position].score)
    ranked = [candidates[position] for position in order]
    scores = [species.score for species in ranked]
    count = listed_count(scores, settings.threshold, settings.top_k)
    ranked = [
        species if species.borderline == is_near else species.model_copy(update={"borderline": is_near})
        for species, is_near in zip(ranked, _borderline(scores, count, settings), strict=True)
    ]
    present = ranked[:count]
    if order != sorted(order):
        rank_of = {position: rank for rank, position in enumerate(order)}
        area = area.model_copy(update={"cells": [rank_of.get(cell, -1) for cell in area.cells]})
    return PlotDecision(
        species=present,
        below_threshold=ranked[len(present) :],
        genera=_groups(present, "genus"),
        families=_groups(present, "family"),
        unidentified_share=round(max(0.0, 1 - sum(species.area_share for species in present)), 4),
        map=area,
        settings=settings,
    )


def _borderline(descending_scores: Sequence[float], listed: int, settings: PlotSettings) -> list[bool]:
    """Where `top_k` ends the list, a species must also beat the nearest one on the other side."""
    to_stay = max([settings.threshold, *descending_scores[listed : listed + 1]])
    to_enter = descending_scores[listed - 1] if listed == settings.top_k else settings.threshold
    cuts = np.where(np.arange(len(descending_scores)) < listed, to_stay, to_enter)
    is_near: list[bool] = (abs(log_odds(descending_scores) - log_odds(cuts)) < settings.margin).tolist()
    return is_near


def _groups(present: Sequence[PlotSpecies], rank: str) -> list[GroupSummary]:
    members: dict[str, list[PlotSpecies]] = defaultdict(list)
    for species in present:
        if name := getattr(species, rank):
            members[name].append(species)
    return [
        GroupSummary(
            name=name,
            score=group[0].score,
            area_share=round(sum(species.area_share for species in group), 4),
            species_count=len(group),
        )
        for name, group in members.items()
    ]
