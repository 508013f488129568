"""The pipelines that Wildkey is timed against. They stop at the embeddings, which flatters them a little.

Plain is the papers' way: the backbone's own library, Pillow, fp32, eager. Competent adds 16 threads for Pillow, and
autocast in the half precision that Wildkey uses on this machine. `python -m benchmarks.peers BUNDLE` serves the
competent one through LitServe, with batching.
"""

import io
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch
from PIL import Image, ImageOps
from torchvision import transforms

from wildkey.base.settings import Settings
from wildkey.engine.engine import Engine
from wildkey.engine.networks import load_network
from wildkey.engine.weights import fetch_pinned
from wildkey.model.storage import open_bundle

_CROPS = {
    "centre": (0.1, 0.1),
    "top_left": (0, 0),
    "top_right": (0.2, 0),
    "bottom_left": (0, 0.2),
    "bottom_right": (0.2, 0.2),
}


def view(name: str, image: Image.Image) -> Image.Image:
    if name in _CROPS:
        x, y = _CROPS[name]
        return image.crop((x * image.width, y * image.height, (x + 0.8) * image.width, (y + 0.8) * image.height))
    if name.startswith("rotate_"):
        return image.rotate(int(name.removeprefix("rotate_")))
    return ImageOps.mirror(image) if name == "flip" else image


def tile(grid: int, at: int, image: Image.Image) -> Image.Image:
    width, height = image.width / grid, image.height / grid
    row, column = divmod(at, grid)
    return image.crop((column * width, row * height, (column + 1) * width, (row + 1) * height))


class Peer:
    """Fungi get the bundle's query views; plots get the 91 tiles of grids 1 to 6."""

    def __init__(self, folder: Path, *, competent: bool) -> None:
        bundle, engine = open_bundle(folder), Engine(Settings())
        self._device, self._dtype = engine.device, engine.dtype if competent else torch.float32
        self._map = ThreadPoolExecutor(16).map if competent else map
        views, is_fungi = bundle.recipe.views, bundle.recipe.task == "fungi"
        self.is_fungi = is_fungi
        looks = views.query + ([] if bundle.recipe.names_head else views.if_unsure)  # names take no second look
        self._cuts: list[Callable[[Image.Image], Image.Image]] = (
            [partial(view, name) for name in looks]
            if is_fungi
            else [partial(tile, grid, at) for grid in range(1, 7) for at in range(grid**2)]
        )
        self._networks, self._transforms = [], []
        for pin, source in bundle.backbone_sources:
            self._networks.append(load_network(pin, source or fetch_pinned(pin), through_library=True).to(self._device))
            size = round(pin.size * 1.14) if is_fungi else (pin.size, pin.size)
            steps = transforms.Resize(size, transforms.InterpolationMode.BICUBIC), transforms.CenterCrop(pin.size)
            self._transforms.append(
                transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(pin.mean, pin.std)])
            )

    def prepare(self, photo: bytes) -> list[torch.Tensor]:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(photo))).convert("RGB")

        def for_each_backbone(cut: Callable[[Image.Image], Image.Image]) -> list[torch.Tensor]:
            part = cut(image)
            return [transform(part) for transform in self._transforms]

        return [torch.stack(batch) for batch in zip(*self._map(for_each_backbone, self._cuts), strict=True)]

    @torch.inference_mode()
    def embed(self, prepared: Sequence[list[torch.Tensor]]) -> torch.Tensor:
        """One vector for each prepared photo."""
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
            features = [
                torch.cat([network(batch.to(self._device)) for batch in torch.cat(batches).split(32)])
                for network, batches in zip(self._networks, zip(*prepared, strict=True), strict=True)
            ]
        return torch.cat(features, dim=1).float().unflatten(0, (len(prepared), -1)).mean(dim=1).cpu()

    def __call__(self, photos: Sequence[bytes]) -> torch.Tensor:
        return self.embed([self.prepare(photo) for photo in photos])


if __name__ in ("__main__", "__mp_main__"):
    import litserve
    from fastapi import Request

    class Api(litserve.LitAPI):
        def setup(self, device: str) -> None:
            self.peer = Peer(Path(sys.argv[1]), competent=True)

        def decode_request(self, request: Request) -> list[torch.Tensor]:
            return self.peer.prepare(request["images"].file.read())

        def batch(self, inputs: list) -> list:
            return inputs

        def predict(self, batch: list) -> list[float]:
            return self.peer.embed(batch).norm(dim=1).tolist()

    if __name__ == "__main__":
        api = Api(max_batch_size=8, batch_timeout=0.005, api_path="/fungi/observations")
        server = litserve.LitServer(api, timeout=False, healthcheck_path="/readyz")
        server.run("127.0.0.1", int(os.environ["WILDKEY_PORT"]), log_level="error", generate_client_file=False)
