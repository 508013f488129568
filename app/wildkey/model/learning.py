"""Adding labelled photos to a bundle's references: embedded in a stream, keeping only what fitting needs."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wildkey.base.errors import InputError, PhotoError
from wildkey.base.ticket import Ticket
from wildkey.engine.embedder import BackboneSource, Embedder
from wildkey.engine.engine import Engine
from wildkey.engine.parallel import map_jobs
from wildkey.model.bundle import Bundle
from wildkey.model.features import FeatureSet, read_features
from wildkey.model.ground import ground_pictures
from wildkey.model.references import Embeddings, PhotoNote, References
from wildkey.photos.marks import Mark, PixelBox, view_of_box
from wildkey.photos.photo import Photo

_THUMBNAIL_SIDE = 192
_MOST_PHOTOS_WITH_VIEWS = 2000  # plenty to measure how views scatter


@dataclass(frozen=True, slots=True)
class LabelledPhoto:
    path: str
    label: int
    note: PhotoNote  # its digest is filled in when the photo is read
    mark: Mark | None = None  # where the species grows, if the photo shows a whole plot


@dataclass(frozen=True)
class Embedded:
    digest: str
    features: list[NDArray[np.float32]]  # [views, dimensions], for each feature set
    thumbnail: bytes | None = None
    cut_from: str = ""
    box: str = ""


@dataclass(frozen=True)
class Added:
    bundle: Bundle  # with the new references, and not yet fitted to them
    problems: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)  # the paths of files that their species already had


def embed_photos(
    bundle: Bundle,
    photos: Sequence[str | LabelledPhoto],
    engine: Engine,
    *,
    thumbnails: bool = False,
    ray: str | None = None,
) -> Iterator[Embedded | PhotoError]:
    """Photos may be given by their paths. Of one with a mark, only the marked plant is embedded."""
    recipe, jobs = bundle.recipe, [(each, None) if isinstance(each, str) else (each.path, each.mark) for each in photos]
    if recipe.task != "plants" and any(mark for _, mark in jobs):
        raise InputError("Only a plants bundle learns from boxes and points.")
    grid = max(recipe.tiling.grids)
    worker = partial(_PhotoEmbedder, bundle.backbone_sources, recipe.feature_sets, grid, thumbnails, len(photos))
    return map_jobs(worker, jobs, engine, ray)


def add_references(bundle: Bundle, photos: Sequence[LabelledPhoto], embedded: Iterable[Embedded | PhotoError]) -> Added:
    """The bundle with these photos after its earlier ones. A file counts once for its species.

    One that it already has gains the facts that its note lacked.
    """
    earlier, recipe = bundle.references, bundle.recipe
    notes, labels, thumbnails = list(earlier.notes), earlier.labels.tolist(), dict(bundle.thumbnails)
    place_of = {(note.digest, label): at for at, (note, label) in enumerate(zip(notes, labels, strict=True))}
    whole = {recipe.feature_position(head) for head in recipe.heads if head.needs_every_view}
    growing = [
        _Growing(earlier.embeddings[at] if len(earlier) else None, notes, len(photos), keep_every_view=at in whole)
        for at in range(len(recipe.feature_sets))
    ]
    problems, repeated = [], []
    for photo, result in zip(photos, embedded, strict=True):
        if isinstance(result, PhotoError):
            problems.append(str(result))
            continue
        if result.thumbnail:
            thumbnails[result.digest] = result.thumbnail
        if (at := place_of.setdefault((result.digest, photo.label), len(notes))) < len(notes):
            notes[at] = notes[at].completed_by(photo.note)
            repeated.append(f"{photo.path} {result.box}".strip())
            continue
        notes.append(photo.note._replace(digest=result.digest, cut_from=result.cut_from, box=result.box))
        labels.append(photo.label)
        for store, features in zip(growing, result.features, strict=True):
            store.append(torch.from_numpy(features))
    embeddings = [each.finish() for each in growing] if len(notes) > len(earlier) else earlier.embeddings
    references = References(torch.tensor(labels, dtype=torch.long), notes, embeddings)
    return Added(replace(bundle, references=references, thumbnails=thumbnails), problems, repeated)


def with_ground(bundle: Bundle, engine: Engine) -> Bundle:
    """The bundle with generated ground embedded for each head that rejects it and lacks it so far."""
    recipe, embeddings = bundle.recipe, list(bundle.references.embeddings)
    for head in recipe.heads:
        if head.needs_ground and embeddings and embeddings[at := recipe.feature_position(head)].ground is None:
            embeddings[at] = replace(
                embeddings[at], ground=embed_ground(bundle, recipe.features_of(head), engine).half()
            )
    return replace(bundle, references=replace(bundle.references, embeddings=embeddings))


def embed_ground(bundle: Bundle, feature_set: FeatureSet, engine: Engine) -> Tensor:
    """The features [pictures, dimensions] of the generated ground."""
    pictures = [Photo.of(picture, engine.settings) for picture in ground_pictures()]
    with Embedder(engine, bundle.backbone_sources).open_views(pictures, ["square"], Ticket()) as reading:
        return read_features(reading, [(feature_set, [0])])[0][:, 0].cpu()


class _PhotoEmbedder:
    def __init__(
        self,
        sources: Sequence[BackboneSource],
        feature_sets: Sequence[FeatureSet],
        grid: int,
        thumbnails: bool,
        photo_count: int,
        engine: Engine,
    ) -> None:
        self._embedder, self._grid, self._thumbnails = Embedder(engine, sources), grid, thumbnails
        self._views = list(dict.fromkeys(view for each in feature_sets for view in each.training_views))
        self._wanted = [(each, [self._views.index(view) for view in each.training_views]) for each in feature_sets]
        self._embedder.prepare_for(photo_count)

    def __call__(self, job: tuple[str, Mark | None], ticket: Ticket) -> Embedded | PhotoError:
        path, mark = job
        try:
            photo = Photo.of(path, self._embedder.engine.settings)
            return self._marked(photo, mark, ticket) if mark else self._whole(photo, ticket)
        except PhotoError as error:
            return error

    def _whole(self, photo: Photo, ticket: Ticket) -> Embedded:
        features = self._features(photo, (0, 0, *photo.size), ticket)
        return Embedded(photo.digest, features, photo.thumbnail(_THUMBNAIL_SIDE) if self._thumbnails else None)

    def _marked(self, photo: Photo, mark: Mark, ticket: Ticket) -> Embedded:
        try:
            box = mark.box_in(*photo.size, self._grid)
        except InputError as error:
            raise PhotoError(photo.name, str(error).rstrip(".")) from None
        features, box_text = self._features(photo, box, ticket), ",".join(map(str, box))
        digest = hashlib.sha256(f"{photo.digest} {box_text}".encode()).hexdigest()
        thumbnail = self._thumbnail(photo, box, ticket) if self._thumbnails else None
        return Embedded(digest, features, thumbnail, photo.digest, box_text)

    def _features(self, photo: Photo, box: PixelBox, ticket: Ticket) -> list[NDArray[np.float32]]:
        with self._embedder.open([photo], [[view_of_box(view, box) for view in self._views]], ticket) as reading:
            return [each[0].cpu().numpy() for each in read_features(reading, self._wanted)]

    def _thumbnail(self, photo: Photo, box: PixelBox, ticket: Ticket) -> bytes:
        engine = self._embedder.engine
        with engine.decoding_pixels.claim(photo.decoding_pixels(1), ticket):
            photo.image().crop(box).save(plant := io.BytesIO(), "BMP")
        return Photo.of(plant.getvalue(), engine.settings).thumbnail(_THUMBNAIL_SIDE)


class _Growing:
    """One feature set's embeddings, as photos arrive. `notes` grows with them."""

    def __init__(self, earlier: Embeddings | None, notes: list[PhotoNote], more: int, *, keep_every_view: bool) -> None:
        self._earlier, self._notes, self._keep_every_view = earlier, notes, keep_every_view
        self._capacity = len(notes) + more
        self._means: Tensor | None = None
        self._views: dict[int, Tensor] = dict(zip(earlier.kept.tolist(), earlier.views, strict=True)) if earlier else {}

    def append(self, features: Tensor) -> None:
        """`features` [views, dimensions] are those of the last note's photo."""
        if self._means is None:
            self._means = torch.empty(self._capacity, features.shape[1], dtype=torch.float16)
            if self._earlier:
                self._means[: len(self._earlier.means)] = self._earlier.means
        position = len(self._notes) - 1
        self._means[position], self._views[position] = features.mean(dim=0), features.half()
        if len(self._views) > 2 * _MOST_PHOTOS_WITH_VIEWS:
            self._thin_views()

    def finish(self) -> Embeddings:
        assert self._means is not None
        self._thin_views()
        kept, means = sorted(self._views), self._means[: len(self._notes)]
        views = torch.stack([self._views[position] for position in kept])
        if self._earlier is None:
            return Embeddings(means, views, torch.tensor(kept))
        return replace(self._earlier, means=means, views=views, kept=torch.tensor(kept))

    def _thin_views(self) -> None:
        """The lowest digests are a fair sample, and the same one in whatever order the photos came."""
        if not self._keep_every_view:
            sample = sorted(self._views, key=lambda position: self._notes[position].digest)[:_MOST_PHOTOS_WITH_VIEWS]
            self._views = {position: self._views[position] for position in sample}
