"""Lists the plants in a photo of a vegetation plot: embed its tiles, score them, decide."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from wildkey.base.errors import InputError
from wildkey.base.ticket import Ticket
from wildkey.engine.embedder import Reading
from wildkey.model.loaded import LoadedModel
from wildkey.model.parts import Tiling
from wildkey.photos.photo import Photo
from wildkey.photos.regions import Box, Region, frame_region, offset_boxes, tile_boxes
from wildkey.plots.answer import PlotAnswer, PlotMap, PlotSettings, PlotSpecies
from wildkey.plots.decision import RUNNER_UP_SCORE, decide, listed_count, log_odds
from wildkey.plots.options import PlotOptions
from wildkey.plots.scores import Pooling, Probabilities, around_borderline_species, paint, worth_a_closer_look

_MOST_RUNNERS_UP = 50
_LEAST_SCORE = 1e-6  # scores are given to six places


class PlotModel(LoadedModel):
    task = "plants"

    def answer(self, photo: Photo, options: PlotOptions, ticket: Ticket) -> PlotAnswer:
        tiling, corners = self.tiling(options), options.corners
        allowed, regional = self.allowed(options.species)
        frame = Region.from_box((0, 0, *photo.size)) if corners is None else frame_region(corners, *photo.size)
        aspect = frame.sides[0] / frame.sides[1]
        first, spare = self._tile_boxes(tiling, aspect)
        pooling = Pooling.of(tiling, first)
        boxes, tiles, probabilities = self._look(photo, frame, first, spare, tiling, ticket)
        with ticket.stage("answer"):
            settings = PlotSettings(**vars(tiling), tiles=len(boxes), pooled_tiles=pooling.best_tiles)
            # Excluded species keep their probability: a tile of one must not vouch for another.
            labels, scores = _worth_returning(pooling.scores(probabilities) * allowed, settings)
            probabilities = probabilities[:, labels]
            cells = paint(probabilities, boxes, aspect, max(RUNNER_UP_SCORE, self._own_threshold / 2))
            shares = np.bincount(cells.ravel() + 1, minlength=len(labels) + 1)[1:] / cells.size
            candidates = [
                PlotSpecies(**vars(self.taxa[label]), score=score, boxes=seen, area_share=share)
                for label, score, seen, share in zip(
                    labels, scores, _sightings(probabilities, tiles), shares.round(4).tolist(), strict=True
                )
            ]
            area = PlotMap(rows=cells.shape[0], columns=cells.shape[1], cells=cells.ravel().tolist())
            return PlotAnswer(
                **decide(candidates, area, settings),
                taken=photo.taken,
                width=photo.size[0],
                height=photo.size[1],
                corners=list(frame.corners),
                preview=self._preview(photo, ticket) if options.preview else None,
                regional=regional,
                notice=f"{self._scope}; others are missed or misnamed. "
                "A species that isn't listed is undetected, not absent.",
                model=self.info,
            )

    def tiling(self, options: PlotOptions) -> Tiling:
        """The bundle's tiling and threshold, under the options that aren't None. Chosen grids are the only ones."""
        fitted = self.bundle.manifest.calibration.threshold_from_plots
        chosen = {"threshold": self._own_threshold if fitted is None else fitted}
        chosen |= options.model_dump(include={"overlap", "threshold", "top_k"}, exclude_none=True)
        grids = {} if options.grids is None else {"grids": list(options.grids), "closer_grid": None}
        offsets = {} if options.grids is None and not options.overlap else {"offset_tiles": False}
        return self.bundle.recipe.tiling.model_copy(update={**chosen, **grids, **offsets})

    @property
    def _own_threshold(self) -> float:
        """From the recipe or training. Tiles and the map follow it, so no other threshold changes a score."""
        return self.bundle.manifest.calibration.threshold or self.bundle.recipe.tiling.threshold or 0.0

    def _look(
        self, photo: Photo, frame: Region, first: list[Box], spare: list[Box], tiling: Tiling, ticket: Ticket
    ) -> tuple[list[Box], list[Region], Probabilities]:
        """The tiles that were looked at, in the frame's unit square and in the photo, and their probabilities."""
        tiles, seen = frame.parts(boxes := first + spare), list(range(len(first)))
        with self.embedder.open([photo], [tiles], ticket) as reading:
            probabilities = self._score(reading, seen)
            if spare and (more := [len(first) + at for at in self._worth_seeing(probabilities, first, spare, tiling)]):
                seen, probabilities = seen + more, np.concatenate([probabilities, self._score(reading, more)])
        return [boxes[at] for at in seen], [tiles[at] for at in seen], probabilities

    def _worth_seeing(self, so_far: Probabilities, first: list[Box], spare: list[Box], tiling: Tiling) -> list[int]:
        """Positions in `spare`."""
        if tiling.closer_grid:
            return worth_a_closer_look(so_far, first, spare, self._own_threshold)
        scores = Pooling.of(tiling, first).scores(so_far)
        distances = np.where(scores > RUNNER_UP_SCORE, abs(log_odds(scores) - log_odds(self._own_threshold)), np.inf)
        return around_borderline_species(so_far, first, spare, distances, tiling.margin)

    @torch.inference_mode()
    def _score(self, reading: Reading, tiles: Sequence[int]) -> Probabilities:
        """Each tile is a query with one view. Its probabilities leave room for its showing none of the species."""
        features = self._features(reading, [tiles] * len(self.ensemble.heads))
        scores = self.ensemble.score([own.transpose(0, 1) for own in features])
        probabilities = scores.logits.softmax(dim=1)
        if scores.unnamed is not None:
            probabilities *= 1 - scores.unnamed[:, None]
        return probabilities.cpu().numpy()

    def _tile_boxes(self, tiling: Tiling, aspect: float) -> tuple[list[Box], list[Box]]:
        """The tiles that are always looked at, and spare ones for a second look."""
        limit = self.engine.settings.max_tiles
        first: list[Box] = []
        spare: list[Box] = []
        for grid in dict.fromkeys(tiling.grids):
            first += (boxes := tile_boxes(grid, tiling.overlap, aspect if tiling.square_tiles else 1))
            if tiling.offset_tiles and len(first) <= limit:
                on_corners, on_edges = offset_boxes(boxes)
                first, spare = first + on_corners, spare + on_edges
            if len(first) > limit:
                raise InputError(f"These grids and overlap cut this plot into more than the limit of {limit} tiles.")
        return first, tile_boxes(tiling.closer_grid, 0, aspect) if tiling.closer_grid else spare


def _worth_returning(scores: NDArray[np.float32], settings: PlotSettings) -> tuple[list[int], list[float]]:
    """The labels that make the list and the runners-up, best first, and their scores."""
    near = np.flatnonzero((scores > 0) & (scores >= min(settings.threshold, RUNNER_UP_SCORE) - _LEAST_SCORE))
    labels = near[np.argsort(-scores[near], kind="stable")]
    descending = scores[labels].astype(float).round(6).clip(min=_LEAST_SCORE).tolist()
    listed = listed_count(descending, settings.threshold, settings.top_k)
    count = max(listed, listed_count(descending, RUNNER_UP_SCORE, listed + _MOST_RUNNERS_UP))
    return labels[:count].tolist(), descending[:count]


def _sightings(probabilities: Probabilities, tiles: list[Region]) -> list[list[tuple[int, int, int, int]]]:
    """For each species, the boxes of the tiles that show it at least half as clearly as its best one, best first."""
    boxes = [
        (round(left), round(top), round(right), round(bottom)) for left, top, right, bottom in (t.box for t in tiles)
    ]
    orders = np.argsort(-probabilities.T, kind="stable").tolist()
    counts = (probabilities >= probabilities.max(axis=0) / 2).sum(axis=0).tolist()
    return [[boxes[tile] for tile in order[:count]] for order, count in zip(orders, counts, strict=True)]
