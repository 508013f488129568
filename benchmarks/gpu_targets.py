"""The work that is timed on a GPU, and how long it may take on an H100 through HTTP."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from wildkey.engine.embedder import BackboneSource
from wildkey_training.random_backbones import pin_random_weights

CLIENTS, REQUESTS_A_SECOND = 64, 600  # for fungi `fast`

_DINOV2_B, _SIGLIP_L = "vit_base_patch14_reg4_dinov2", "vit_large_patch16_siglip_256"
_TINY, _TINY_SIGLIP = "test_vit@32", "vit_base_patch32_siglip_256@256"


@dataclass(frozen=True)
class Work:
    architectures: list[str]  # timm's names, each with its size in pixels
    targets: dict[int, int | None]  # milliseconds, for each size of photo in megapixels

    def random_backbones(self, scratch: Path, *, tiny: bool = False) -> list[BackboneSource]:
        names = self.architectures
        if tiny:
            names = list(dict.fromkeys(_TINY_SIGLIP if "siglip" in name else _TINY for name in names))
        return [pin_random_weights(name, int(size), scratch) for name, size in (each.split("@") for each in names)]


# The most used come first, in case time runs out.
WORK = {
    "default": Work([f"{_DINOV2_B}@224", f"{_SIGLIP_L}@256"], {2: 15}),
    "fast": Work([f"{_DINOV2_B}@224"], {2: 10}),
    "cover": Work(["vit_small_patch14_dinov2@224"], {9: None}),
    "91 tiles": Work([f"{_DINOV2_B}@518"], {9: 95}),
    "paper": Work(
        ["beit_base_patch16_384@384", "vit_base_patch14_dinov2@434", "vit_large_patch14_dinov2@518"], {2: 45, 12: 60}
    ),
}


def median_milliseconds(work: Callable[[], object], repeats: int) -> float:
    moments = []
    for _ in range(repeats + 1):  # the first run isn't timed
        work()
        moments.append(time.perf_counter())
    return 1000 * statistics.median(later - earlier for earlier, later in pairwise(moments))


def print_time(work: str, megapixels: int, request: Callable[[], object], *, tiny: bool) -> None:
    target = WORK[work].targets[megapixels]
    wanted = " (scaled down, so no measurement)" if tiny else f" (target {target})" if target else ""
    print(f"{work}, {megapixels} MP: {median_milliseconds(request, 1 if tiny else 15):.1f} ms{wanted}")
