"""Photos and regions in, features out: the flow that training and answering share."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from wildkey.base.ticket import Ticket
from wildkey.engine.backbone import Backbone
from wildkey.engine.batcher import Run
from wildkey.engine.engine import Engine
from wildkey.engine.weights import BackbonePin
from wildkey.photos.photo import Photo
from wildkey.photos.regions import Region, View, view_region
from wildkey.photos.resample import PREPROCESSING_VERSION, cut, decode_reduction

BackboneSource = tuple[BackbonePin, Path | None]
Result = TypeVar("Result")

_PHOTOS_WORTH_COMPILING_FOR = 500


class Embedder:
    def __init__(self, engine: Engine, sources: Sequence[BackboneSource]) -> None:
        self.engine = engine
        self.pins = [pin for pin, _ in sources]
        self.fingerprints = [pin.fingerprint for pin in self.pins]
        self._sources = sources
        self._loaded: dict[int, Backbone] = {}

    def backbone(self, position: int) -> Backbone:
        """Loaded at its first cache miss."""
        if position not in self._loaded:
            self._loaded[position] = self.engine.backbone(*self._sources[position])
        return self._loaded[position]

    def warm_up(self) -> None:
        """Load every backbone now, and check its fast steps."""
        for position, source in enumerate(self._sources):
            self._loaded[position] = self.engine.warm_backbone(*source)

    def prepare_for(self, photo_count: int) -> None:
        """Compiling for a GPU pays only over many photos."""
        if self.engine.device.type == "cuda" and photo_count >= _PHOTOS_WORTH_COMPILING_FOR:
            self.warm_up()

    @contextmanager
    def open(self, photos: Sequence[Photo], regions: Sequence[Sequence[Region]], ticket: Ticket) -> Iterator["Reading"]:
        """Hold photos, each with as many regions, while some or all of the regions are embedded."""
        reading = Reading(self, photos, regions, ticket)
        with self.engine.held_pixels.claim(reading.pixels_held, reading.ticket):
            yield reading

    @contextmanager
    def open_views(self, photos: Sequence[Photo], views: Sequence[View], ticket: Ticket) -> Iterator["Reading"]:
        with self.open(
            photos, [[view_region(view, *photo.size) for view in views] for photo in photos], ticket
        ) as reading:
            yield reading


@dataclass
class _OpenPhoto:
    photo: Photo
    regions: Sequence[Region]
    reduction: int
    pixels: Tensor | None = None


@dataclass
class _Pending:
    """One photo's embeddings from one backbone: those that were cached, and the rest on their way."""

    missing: Sequence[int]
    keys: Sequence[bytes] = ()
    cached: Sequence[bytes | None] = ()
    future: Future[Tensor] | None = None


class Reading:
    """Open photos. Each is decoded at most once, however many times regions are asked for."""

    def __init__(
        self, embedder: Embedder, photos: Sequence[Photo], regions: Sequence[Sequence[Region]], ticket: Ticket
    ) -> None:
        self.ticket = ticket
        self._embedder, self._engine = embedder, embedder.engine
        sizes = [pin.size for pin in embedder.pins]
        self._photos = [
            _OpenPhoto(photo, its_regions, decode_reduction(its_regions, max(sizes)))
            for photo, its_regions in zip(photos, regions, strict=True)
        ]
        self.pixels_held = sum(
            item.photo.size[0] * item.photo.size[1] // item.reduction**2
            + len(item.regions) * sum(size**2 for size in sizes)
            for item in self._photos
        )

    def embed(self, picks: Mapping[int, Sequence[int]]) -> dict[int, Tensor]:
        """Embeddings [photos, picked regions, dimensions], as each backbone gives them, on the engine's device.

        `picks` names each backbone that is wanted by its position, with the positions of its regions.
        """
        with self.ticket.stage("decode"):
            started = self._for_each_photo(lambda item: [self._start(item, *wanted) for wanted in picks.items()])
        with self.ticket.stage("model"):
            return {
                position: torch.stack([self._finish(part) for part in parts])
                for position, parts in zip(picks, zip(*started, strict=True), strict=True)
            }

    def patch_tokens(self, position: int, picks: Sequence[int]) -> Tensor:
        """One backbone's patch tokens [photos, picked regions, rows, columns, dimensions], on the engine's device.

        They are in fp16, and large, so the caller caches what it keeps of them.
        """
        backbone = self._embedder.backbone(position)
        with self.ticket.stage("decode"):
            futures = self._for_each_photo(lambda item: self._submit(item, picks, backbone, backbone.patch_tokens))
        with self.ticket.stage("model"):
            return torch.stack([future.result() for future in futures])

    def crops(self, picks: Sequence[int], size: int) -> Tensor:
        """The regions' pixels, uint8 [photos, picked regions, 3, size, size], on the engine's device."""
        with self.ticket.stage("decode"):
            return torch.stack(self._for_each_photo(lambda item: self._cut(item, picks, size)))

    def _for_each_photo(self, work: Callable[[_OpenPhoto], Result]) -> list[Result]:
        each = map if len(self._photos) == 1 else self._engine.decoding_threads.map
        return list(each(work, self._photos))

    def _start(self, item: _OpenPhoto, position: int, picks: Sequence[int]) -> _Pending:
        part = self._look_up(item, position, picks)
        if part.missing:
            backbone = self._embedder.backbone(position)
            part.future = self._submit(item, [picks[at] for at in part.missing], backbone, backbone)
        return part

    def _look_up(self, item: _OpenPhoto, position: int, picks: Sequence[int]) -> _Pending:
        engine = self._engine
        if engine.cache is None:
            return _Pending(range(len(picks)))
        fingerprint = self._embedder.fingerprints[position]
        method = (PREPROCESSING_VERSION, fingerprint, engine.precision, engine.decoder.on_device, item.reduction)
        keys = [
            hashlib.blake2b(repr((method, item.photo.digest, corners)).encode(), digest_size=16).digest()
            for corners in ([(float(x), float(y)) for x, y in item.regions[pick].corners] for pick in picks)
        ]
        cached = engine.cache.get(keys)
        return _Pending([at for at, vector in enumerate(cached) if vector is None], keys, cached)

    def _submit(self, item: _OpenPhoto, picks: Sequence[int], backbone: Backbone, run: Run) -> Future[Tensor]:
        crops = self._cut(item, picks, backbone.pin.size)
        return self._engine.batcher.submit(run, backbone.batch_size, crops, self.ticket)

    def _cut(self, item: _OpenPhoto, picks: Sequence[int], size: int) -> Tensor:
        pixels = self._decode(item)
        with self._engine.cutting_stream.running():
            return cut(pixels, item.reduction, [item.regions[pick] for pick in picks], size)

    def _decode(self, item: _OpenPhoto) -> Tensor:
        if item.pixels is None:
            engine = self._engine
            peak = item.photo.decoding_pixels(1 if engine.decoder.on_device else item.reduction)
            with engine.decoding_pixels.claim(peak, self.ticket):
                self.ticket.check()
                item.pixels = engine.decoder.decode(item.photo, item.reduction)
        return item.pixels

    def _finish(self, part: _Pending) -> Tensor:
        """[picked regions, dimensions]."""
        if part.future is None:
            return self._from_cache(part, b"")
        fresh = part.future.result()
        if self._engine.cache is not None:
            self._engine.cache.put([part.keys[at] for at in part.missing], fresh)
        if not any(part.cached):
            return fresh
        embeddings = self._from_cache(part, bytes(fresh[0].nbytes))
        embeddings[list(part.missing)] = fresh
        return embeddings

    def _from_cache(self, part: _Pending, blank: bytes) -> Tensor:
        joined = bytearray().join(vector or blank for vector in part.cached)
        return torch.frombuffer(joined, dtype=torch.float16).view(len(part.cached), -1).to(self._engine.device)
