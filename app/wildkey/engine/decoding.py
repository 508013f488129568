"""A photo's pixels on the engine's device: uint8 [3, height, width], upright, with a pixel's channels side by side."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from wildkey.base.settings import Settings
from wildkey.engine.samples import sample_photos, sample_regions
from wildkey.engine.steps import NEEDS_GPU, StepLog, StepResult
from wildkey.engine.streams import SideStream
from wildkey.engine.trials import Comparison, judge, least_cosine
from wildkey.photos.photo import Photo
from wildkey.photos.resample import cut, decode_reduction

Decode = Callable[[Photo, int], Tensor]

LEAST_DECODING_AGREEMENT = 0.99  # decoders round, and fill in colour, each in their own way

# For each EXIF orientation: whether rows and columns swap, and which axes of [height, width] are then reversed.
_TURNS = {
    2: (False, [1]),
    3: (False, [0, 1]),
    4: (False, [0]),
    5: (True, []),
    6: (True, [1]),
    7: (True, [0, 1]),
    8: (True, [0]),
}

log = logging.getLogger(__name__)


def decode_with_pillow(photo: Photo, reduction: int) -> Tensor:
    return torch.from_numpy(np.array(photo.image(reduction))).permute(2, 0, 1)


def sample_crops(photos: Sequence[Photo], size: int, decode: Decode) -> Tensor:
    """Each photo's sample regions, as uint8 [crops, 3, size, size]."""
    crops = []
    for photo in photos:
        regions = sample_regions(photo)
        reduction = decode_reduction(regions, size)
        crops.append(cut(decode(photo, reduction), reduction, regions, size))
    return torch.cat(crops)


class Decoder:
    """Decodes plain JPEGs on the GPU once that has passed its check, and all else with Pillow."""

    def __init__(self, device: torch.device, settings: Settings, step_log: StepLog) -> None:
        self._device, self._settings, self._step_log = device, settings, step_log
        self._stream, self._upload_stream = SideStream(device), SideStream(device)
        self._one_at_a_time = threading.Lock()
        self._checking = threading.Lock()
        self._on_device: bool | None = None

    @property
    def on_device(self) -> bool:
        if self._on_device is None:
            with self._checking:
                if self._on_device is None:
                    self._on_device = self._step_log.record(self._first_check())
        return self._on_device

    def decode(self, photo: Photo, reduction: int) -> Tensor:
        if self.on_device and photo.is_plain_jpeg():
            try:
                return self.decode_on_device(photo, reduction)
            except RuntimeError as error:
                log.warning("The GPU couldn't decode a JPEG (%s), so the CPU does.", type(error).__name__)
        pixels = decode_with_pillow(photo, reduction)
        with self._upload_stream.running():
            return pixels.to(self._device)

    def decode_on_device(self, photo: Photo, reduction: int) -> Tensor:
        """Through torchvision: nvJPEG on a GPU, and libjpeg on a CPU."""
        from torchvision.io import ImageReadMode, decode_jpeg  # type: ignore[import-untyped]

        jpeg = torch.frombuffer(bytearray(photo.data), dtype=torch.uint8)
        with self._one_at_a_time:
            self._stream.wait_until_idle()  # nvJPEG writes into freed memory without waiting for its last readers
            with self._stream.running():
                return _reduced_and_upright(decode_jpeg(jpeg, ImageReadMode.RGB, self._device), reduction, photo)

    def check_pixels(self) -> StepResult:
        """Beside Pillow, on every EXIF turn and kind of JPEG, at full and at half size."""

        def compare() -> Comparison:
            photos, cosines, saved = sample_photos(8), [], 0.0
            self.decode_on_device(photos[0], 1)  # starts the decoder
            for number, photo in enumerate(photos):
                (ours, our_time), (pillows, pillows_time) = (
                    _timed_decode(decode, photo, 1 + number % 2)
                    for decode in (self.decode_on_device, decode_with_pillow)
                )
                same_shape = ours.shape == pillows.shape
                cosines.append(least_cosine(_pattern(ours), _pattern(pillows)) if same_shape else 0)
                saved += (pillows_time - our_time) / len(photos)
            return Comparison(min(cosines), saved)

        return judge("GPU decoding", None, compare, LEAST_DECODING_AGREEMENT)

    def check_embeddings(
        self, embed: Callable[[Tensor], Tensor], photos: Sequence[Photo], size: int, name: str
    ) -> None:
        """Switch decoding on the device off if the backbone `name` can tell it from Pillow's."""

        def compare() -> Comparison:
            ours, pillows = (sample_crops(photos, size, decode) for decode in (self.decode, decode_with_pillow))
            return Comparison(least_cosine(embed(ours), embed(pillows.to(self._device))))

        if self.on_device:
            result = judge("GPU decoding", name, compare, LEAST_DECODING_AGREEMENT)
            if not self._step_log.record(result):
                self._on_device = self._step_log.record(
                    StepResult(step="GPU decoding", on=False, why=f"it didn't pass its check with {name}")
                )

    def _first_check(self) -> StepResult:
        if self._device.type != "cuda":
            return StepResult(step="GPU decoding", on=False, why=NEEDS_GPU)
        if not self._settings.gpu_decode:
            return StepResult(step="GPU decoding", on=False, why="WILDKEY_GPU_DECODE is false")
        return self.check_pixels()


def _reduced_and_upright(pixels: Tensor, reduction: int, photo: Photo) -> Tensor:
    if reduction > 1:
        pixels = avg_pool2d(pixels.half(), reduction, ceil_mode=True).round_().to(torch.uint8)
    swapped, reversed_axes = _TURNS.get(photo.orientation, (False, []))
    picture = pixels.permute(2, 1, 0) if swapped else pixels.permute(1, 2, 0)
    return (picture.flip(reversed_axes) if reversed_axes else picture).contiguous().permute(2, 0, 1)


def _timed_decode(decode: Decode, photo: Photo, reduction: int) -> tuple[Tensor, float]:
    started = time.perf_counter()
    return decode(photo, reduction), time.perf_counter() - started


def _pattern(pixels: Tensor) -> Tensor:
    """One row around its mean, so that a cosine compares the picture and not its brightness."""
    row = pixels.flatten().float()[None]
    return row - row.mean()
