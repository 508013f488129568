"""Wildkey from Python: paths and keywords in, answers out."""

import datetime
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from wildkey.base.errors import InputError, WildkeyError
from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.cover.answer import CoverAnswer
from wildkey.cover.model import CoverModel
from wildkey.cover.options import CoverOptions
from wildkey.cover.points import GivenPoints, LabelledPoint
from wildkey.engine.engine import Engine
from wildkey.engine.parallel import map_threads
from wildkey.fungi.answer import FungiAnswer
from wildkey.fungi.model import FungiModel
from wildkey.fungi.options import FungiOptions
from wildkey.model.bundle import Bundle
from wildkey.model.loaded import LoadedModel
from wildkey.model.photo_vectors import PhotoVectors
from wildkey.model.storage import bundle_path, open_bundle
from wildkey.photos.photo import Photo, PhotoSource
from wildkey.photos.regions import Point
from wildkey.plots.answer import PlotAnswer
from wildkey.plots.model import PlotModel
from wildkey.plots.options import PlotOptions

__all__ = ["CoverEstimator", "FungiIdentifier", "PlotSurveyor", "WildkeyError"]


class _Opened(LoadedModel):
    """Without a bundle it opens the starter. Without an engine it starts its own, which `close` stops."""

    def __init__(self, bundle: Bundle | Path | str | None = None, engine: Engine | None = None) -> None:
        self._owns_engine = engine is None
        engine = engine or Engine(Settings.read())
        if not isinstance(bundle, Bundle):
            bundle = open_bundle(bundle or bundle_path(self.task, engine.settings), self.task)
        super().__init__(bundle, engine)

    def embed(self, photos: PhotoSource | Sequence[PhotoSource]) -> PhotoVectors:
        """One vector for each photo, from the model's backbone. There may be any number of photos."""
        sources = [photos] if isinstance(photos, PhotoSource) else photos

        def embed_one(source: PhotoSource, ticket: Ticket) -> list[float]:
            return self.vectoriser.answer([Photo.of(source, self.engine.settings)], ticket).embeddings[0]

        return PhotoVectors.model_construct(
            **vars(self.vectoriser.space), embeddings=list(map_threads(embed_one, sources))
        )

    def close(self) -> None:
        if self._owns_engine:
            self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class FungiIdentifier(_Opened, FungiModel):
    def identify(
        self,
        photos: PhotoSource | Sequence[PhotoSource],
        *,
        top_k: int = 10,
        species: Sequence[str] | None = None,
        all_views: bool = False,
        cutoff: float | None = None,
        thumbnails: bool = True,
        date: datetime.date | str | None = None,
        latitude: float | None = None,
        longitude: float | None = None,
        habitat: str | None = None,
        substrate: str | None = None,
    ) -> FungiAnswer:
        """Rank the species for photos of one specimen.

        `species` is a regional list. `cutoff` is the probability that a verdict needs.
        """
        options = FungiOptions.of(
            top_k=top_k,
            species=species,
            all_views=all_views,
            cutoff=cutoff,
            thumbnails=thumbnails,
            date=date,
            latitude=latitude,
            longitude=longitude,
            habitat=habitat,
            substrate=substrate,
        )
        sources = [photos] if isinstance(photos, PhotoSource) else photos
        self.check_photo_count(len(sources))
        return self.answer([Photo.of(source, self.engine.settings) for source in sources], options, Ticket())


class PlotSurveyor(_Opened, PlotModel):
    def survey(
        self,
        photo: PhotoSource,
        *,
        grids: Sequence[int] | None = None,
        overlap: float | None = None,
        threshold: float | None = None,
        top_k: int | None = None,
        corners: Sequence[Point] | None = None,
        species: Sequence[str] | None = None,
        preview: bool = False,
    ) -> PlotAnswer:
        """Survey one plot. Options that are None come from the bundle.

        `corners` are the frame's, in the upright photo's pixels. `species` is a regional list.
        """
        options = PlotOptions.of(
            grids=grids,
            overlap=overlap,
            threshold=threshold,
            top_k=top_k,
            corners=corners,
            species=species,
            preview=preview,
        )
        return self.answer(Photo.of(photo, self.engine.settings), options, Ticket())


class CoverEstimator(_Opened, CoverModel):
    def estimate(
        self,
        photo: PhotoSource,
        *,
        corners: Sequence[Point] | None = None,
        points: Iterable[tuple[float, float, str]] | None = None,
        clicks: Iterable[tuple[float, float, str]] | None = None,
        preview: bool = False,
    ) -> CoverAnswer:
        """Measure percent cover in one plot.

        `corners` are the frame's. Random `points` in this photo correct its percentages, and `clicks` mend its map.
        Each is x, y and a label. All positions are in the upright photo's pixels.
        """
        options = CoverOptions.of(corners=corners, preview=preview)
        own = None if points is None and clicks is None else GivenPoints(_points(points, None) + _points(clicks, False))
        return self.answer(Photo.of(photo, self.engine.settings), options, Ticket(), own)


def _points(rows: Iterable[tuple[float, float, str]] | None, random: bool | None) -> list[LabelledPoint]:
    try:
        return [LabelledPoint(float(x), float(y), str(label), random) for x, y, label in (() if rows is None else rows)]
    except (TypeError, ValueError):
        raise InputError("Give each point as x, y and a label.") from None
