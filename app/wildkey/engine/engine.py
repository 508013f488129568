"""One device and what its users share: backbones, the batcher and the memory bounds."""

import copy
import os
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import torch

from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.engine.backbone import Backbone
from wildkey.engine.batcher import Batcher
from wildkey.engine.budget import PixelBudget
from wildkey.engine.cache import EmbeddingCache
from wildkey.engine.decoding import Decoder
from wildkey.engine.devices import choose_device, choose_dtype, pixel_budget
from wildkey.engine.samples import sample_photos
from wildkey.engine.steps import StepLog, StepResult
from wildkey.engine.streams import SideStream
from wildkey.engine.weights import BackbonePin
from wildkey.photos.photo import Photo

_BACKGROUND_JOBS = {"cpu": 2, "cuda": 12}
_WARM_UP_PHOTOS = {"cpu": 1, "cuda": 4}


class Engine:
    """With `cached`, embeddings are kept on disk and never computed twice."""

    def __init__(self, settings: Settings, *, cached: bool = False) -> None:
        self.settings = settings
        self.step_log = StepLog()
        self.device = choose_device(settings, self.step_log)
        self.dtype = choose_dtype(self.device, settings)
        self.cache = EmbeddingCache(settings.cache_dir) if cached else None
        self.decoder = Decoder(self.device, settings, self.step_log)
        self.cutting_stream = SideStream(self.device)
        self.batcher = Batcher()
        self.held_pixels = PixelBudget(pixel_budget(self.device, settings))
        self.decoding_pixels = PixelBudget(settings.pixel_budget // 2)
        self.decoding_threads = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="wildkey-decode")
        self._backbones: weakref.WeakValueDictionary[str, Backbone] = weakref.WeakValueDictionary()
        self._loading = threading.Lock()
        self.jobs_at_once: int | None = None  # None: enough to fill the model's batches
        self._background: Engine | None = None
        self._stop_batcher = weakref.finalize(self, self.batcher.close)  # at the latest, as Python exits

    def for_background(self) -> "Engine":
        """This engine, for long work beside requests. It shares the models and the bounds, and closes with this one.

        Its embeddings are kept on disk. It works on few photos at once, since a request waits for the running batch.
        """
        with self._loading:
            if self._background is None:
                twin = copy.copy(self)
                twin.cache = self.cache or EmbeddingCache(self.settings.cache_dir)
                twin.jobs_at_once, self._background = _BACKGROUND_JOBS[self.device.type], twin
            return self._background

    def close(self) -> None:
        """Stop the engine's threads, and close its cache. Work that is unfinished fails."""
        self._stop_batcher()
        self.decoding_threads.shutdown()
        if (cache := (self._background or self).cache) is not None:
            cache.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    def steps(self) -> list[StepResult]:
        """The fast steps that have been checked so far. Warming a model up checks all that it uses."""
        return self.step_log.results()

    def backbone(self, pin: BackbonePin, folder: Path | None) -> Backbone:
        """The backbone, loaded once for all who use it. Without a folder it comes from the hub."""
        with self._loading:
            backbone = self._shared(pin, folder)
            backbone.load()
            return backbone

    def warm_backbone(self, pin: BackbonePin, folder: Path | None, photos: Sequence[Photo] = ()) -> Backbone:
        """The same, with every fast step that passes its check, on `photos` or else on generated ones."""
        with self._loading:
            backbone = self._shared(pin, folder)
            if not backbone.is_warm:
                photos = photos or sample_photos(_WARM_UP_PHOTOS[self.device.type])
                backbone.warm_up(photos)

                def embed(crops: torch.Tensor) -> torch.Tensor:
                    return self.batcher.submit(backbone, backbone.batch_size, crops, Ticket()).result()

                self.decoder.check_embeddings(embed, photos, pin.size, pin.id)
            return backbone

    def _shared(self, pin: BackbonePin, folder: Path | None) -> Backbone:
        backbone = self._backbones.get(pin.fingerprint)
        if backbone is None:
            backbone = self._backbones[pin.fingerprint] = Backbone(
                pin, folder, self.device, self.settings, self.step_log
            )
        return backbone
