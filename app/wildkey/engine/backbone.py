"""A frozen network, tuned for its device, from uint8 crops to embeddings."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from wildkey.base.errors import ModelError
from wildkey.base.settings import Settings
from wildkey.engine.batcher import BatchSize
from wildkey.engine.decoding import decode_with_pillow, sample_crops
from wildkey.engine.devices import batch_pixels, choose_dtype, device_name
from wildkey.engine.networks import load_network
from wildkey.engine.passed_checks import PassedChecks
from wildkey.engine.samples import sample_photos
from wildkey.engine.steps import StepLog
from wildkey.engine.streams import SideStream
from wildkey.engine.tuning import Runner, Tuner, apply_steps, fast_steps
from wildkey.engine.weights import BackbonePin, pinned_folder
from wildkey.photos.photo import Photo

_MOST_IN_A_BATCH = 128


class Backbone:
    """Crops are uint8 [crops, 3, size, size]. Results are on the same device, in fp16 as caches and bundles keep them.

    Only one thread may run it at a time, which the batcher sees to.
    """

    def __init__(
        self, pin: BackbonePin, folder: Path | None, device: torch.device, settings: Settings, step_log: StepLog
    ) -> None:
        self.pin, self.device, self.is_warm = pin, device, False
        self.batch_size = BatchSize(max(1, min(_MOST_IN_A_BATCH, batch_pixels(device, settings) // pin.size**2)))
        self._folder, self._step_log, self._passed = folder, step_log, PassedChecks(settings.cache_dir)
        self._dtype = choose_dtype(device, settings)
        self._steps = fast_steps(device, self._dtype, settings, self.batch_size.full)
        self._stream = SideStream(device)
        self._runner: Runner | None = None

    def __call__(self, crops: Tensor) -> Tensor:
        """Embeddings [crops, dimensions]."""
        return self._run(Runner.embed, crops)

    def patch_tokens(self, crops: Tensor) -> Tensor:
        """[crops, rows, columns, dimensions]."""
        return self._run(Runner.patch_tokens, crops)

    @torch.inference_mode()
    def load(self) -> None:
        """Get ready soon, with the steps that pay at once. Checks that passed on this machine aren't made again."""
        if self._runner is not None:
            return
        steps = [step for step in self._steps if step.pays_at_once]
        steps_check = self.pin.fingerprint, torch.__version__, device_name(self.device)
        with self._files(self._passed) as folder, self._stream.running():
            load = partial(self._plain_runner, folder, mapped=self._folder is None)  # the hub never rewrites a file
            if self._dtype == torch.float32 or steps_check in self._passed:
                runner = apply_steps(load(), steps)
            else:
                tuner = Tuner(load, self._sample_crops(sample_photos(1))[:1], self.batch_size.full, hurried=True)
                runner = tuner.tune(steps, self._step_log)
                if not tuner.dropped_a_step:
                    self._passed.add(steps_check)
        self._runner = runner  # only now are the weights known to be the pinned ones

    @torch.inference_mode()
    def warm_up(self, photos: Sequence[Photo]) -> None:
        """Get ready for many photos, with every step that passes its check on these ones."""
        with self._files(None) as folder, self._stream.running():
            tuner = Tuner(partial(self._plain_runner, folder), self._sample_crops(photos), self.batch_size.full)
            runner = tuner.tune(self._steps, self._step_log)
        self._runner, self.is_warm = runner, True

    def _files(self, passed: PassedChecks | None) -> AbstractContextManager[Path]:
        return pinned_folder(self.pin, passed) if self._folder is None else nullcontext(self._folder)

    def _plain_runner(self, folder: Path, *, mapped: bool = False) -> Runner:
        return Runner(self.pin, load_network(self.pin, folder, mapped=mapped), self.device)

    def _sample_crops(self, photos: Sequence[Photo]) -> Tensor:
        return sample_crops(photos, self.pin.size, decode_with_pillow).to(self.device)

    @torch.inference_mode()
    def _run(self, method: Callable[[Runner, Tensor], Tensor], crops: Tensor) -> Tensor:
        assert self._runner is not None
        with self._stream.running():
            output = method(self._runner, crops).half()
            total = output.sum(dtype=torch.float32)
        if not math.isfinite(total):
            raise ModelError(f"{self.pin.id} overflowed in half precision; set WILDKEY_PRECISION=fp32.")
        if output.is_cuda:  # or the next batch could take its memory while a head still reads it
            output.record_stream(torch.cuda.current_stream(self.device))
        return output
