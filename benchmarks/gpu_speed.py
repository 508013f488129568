"""The engine alone, from a JPEG's bytes to embeddings, with random weights: python -m benchmarks.gpu_speed SCRATCH

It needs no bundle, no HTTP server and no download, so it runs on a bare GPU machine. A request adds its heads and HTTP.
"""

import argparse
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch

from benchmarks.gpu_targets import CLIENTS, WORK, median_milliseconds, print_time
from wildkey import configure_process
from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.engine.embedder import Embedder
from wildkey.engine.engine import Engine
from wildkey.engine.samples import sample_photo
from wildkey.engine.search import open_search
from wildkey.photos.photo import Photo
from wildkey.photos.regions import PAPER_VIEWS, Region, tile_boxes, view_region

_GRIDS = {"91 tiles": range(1, 7), "cover": [6]}
_VIEWS = {"default": ("original", "whole"), "fast": ("original", "top_left", "bottom_right"), "paper": PAPER_VIEWS}


def regions_of(work: str, photo: Photo) -> list[Region]:
    if work in _VIEWS:
        return [view_region(view, *photo.size) for view in _VIEWS[work]]
    return Region.from_box((0, 0, *photo.size)).parts([box for grid in _GRIDS[work] for box in tile_boxes(grid, 0)])


def embed(embedder: Embedder, work: str, jpeg: bytes) -> None:
    photo = Photo(jpeg, "photo", embedder.engine.settings)
    with embedder.open([photo], [regions := regions_of(work, photo)], Ticket()) as reading:
        if work == "cover":
            outputs = {0: reading.patch_tokens(0, range(len(regions)))}
        elif work == "default":  # each backbone sees a view of its own
            outputs = reading.embed({0: [0], 1: [1]})
        else:
            outputs = reading.embed(dict.fromkeys(range(len(embedder.pins)), range(len(regions))))
        for output in outputs.values():
            output.cpu()


def time_work(work: str, embedder: Embedder, tiny: bool) -> None:
    started = time.perf_counter()
    embedder.warm_up()
    print(f"\n{work}: warmed up in {time.perf_counter() - started:.0f} s")
    for result in embedder.engine.steps():
        if result.backbone in [pin.id for pin in embedder.pins] and (result.on or result.fault):
            print(f"  {result} Agreement {result.agreement}, {result.milliseconds_saved} ms saved a crop.")
    for megapixels in WORK[work].targets:
        side = round((megapixels * (1e4 if tiny else 1e6)) ** 0.5)
        request = partial(embed, embedder, work, sample_photo(0, (side, side)).data)
        print_time(work, megapixels, request, tiny=tiny)
    if work == "fast":
        requests, started = CLIENTS * (1 if tiny else 16), time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(lambda _: request(), range(requests)))
        rate = requests / (time.perf_counter() - started)
        print(f"{work}, {CLIENTS} clients, one process: {rate:.0f} photos a second")


def time_search(engine: Engine, count: int) -> None:
    references = torch.randn(count, 768, dtype=torch.float16, device=engine.device)
    queries = torch.nn.functional.normalize(references[:91].float(), dim=1)
    search = open_search(references, None, engine)
    milliseconds = median_milliseconds(lambda: search.nearest(queries, 5)[1].cpu(), 5)
    print(f"\nExact search of {count:,} x 768 references, 91 queries: {milliseconds:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder for the models, about 5 GB")
    parser.add_argument("--tiny", action="store_true", help="small models and photos, to try this on a CPU")
    options, failed = parser.parse_args(), []
    configure_process()
    with Engine(Settings.read()) as engine:
        print(f"{engine.steps()[0]} {engine.precision}, torch {torch.__version__}")
        time_search(engine, 1000 if options.tiny else 1_400_000)
        embedders = []  # kept, so that a backbone that two kinds of work share is warmed up once
        for name, work in WORK.items():
            try:
                embedders.append(Embedder(engine, work.random_backbones(options.scratch, tiny=options.tiny)))
                time_work(name, embedders[-1], options.tiny)
            except Exception:
                traceback.print_exc()
                failed.append(name)
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
