"""Whole requests beside their targets, from one service with random weights: python -m benchmarks.gpu_http SCRATCH"""

import argparse
import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil

from benchmarks.common import generated_photo, print_hardware
from benchmarks.gpu_targets import CLIENTS, REQUESTS_A_SECOND, WORK, print_time
from benchmarks.speed import requests_a_second
from benchmarks.stand_ins import FUNGI_RECIPES, WILDKEY, make_bundle, random_backbones
from tests.kit import Server
from wildkey import configure_process

_ROUTES = {"cover": "/plants/cover", "91 tiles": "/plants/quadrat"}
_CORES_A_WORKER, _MOST_WORKERS = 3, 4


def ask(server: Server, work: str, model: str, photo: bytes) -> None:
    files = {"images" if work in FUNGI_RECIPES else "image": photo}
    route = _ROUTES.get(work, "/fungi/observations")
    server.http.post(route, files=files, params={"model": model}).raise_for_status()


def time_requests(works: list[str], scratch: Path, tiny: bool) -> None:
    folders = {work: make_bundle(work, random_backbones(work, scratch, tiny=tiny), scratch) for work in works}
    models = [word for folder in folders.values() for word in ("--model", f"{folder.name}={folder}")]
    with Server(*models, command=(*WILDKEY, "serve"), fungi="none", plants="none") as server:
        for work, folder in folders.items():
            for megapixels in WORK[work].targets:
                photo = generated_photo(megapixels / (10 if tiny else 1), aspect=4 / 3 if work in FUNGI_RECIPES else 1)
                print_time(work, megapixels, partial(ask, server, work, folder.name, photo), tiny=tiny)


def time_many_clients(folder: Path, tiny: bool) -> None:
    workers = max(1, min(_MOST_WORKERS, (os.cpu_count() or 1) // _CORES_A_WORKER))
    starting = Server(command=(*WILDKEY, "serve"), fungi=folder, plants="none", workers=workers, max_requests=CLIENTS)
    with starting as server, ExitStack() as cleanup:
        for worker in psutil.Process(server.process.pid).children(recursive=True):
            cleanup.callback(worker.kill)
        rate = requests_a_second(server, generated_photo(0.2 if tiny else 2), CLIENTS, 1 if tiny else 5)
    print(f"fast, {CLIENTS} clients, --workers {workers}: {rate:.0f} requests a second (target {REQUESTS_A_SECOND})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder for the models, about 5 GB")
    parser.add_argument("--tiny", action="store_true", help="small models and photos, to try this on a CPU")
    options = parser.parse_args()
    configure_process()
    print_hardware()
    time_requests([work for work in WORK if work != "paper"], options.scratch, options.tiny)
    time_many_clients(options.scratch / "fast", options.tiny)
    time_requests(["paper"], options.scratch, options.tiny)  # its three large backbones take longest to warm up


if __name__ == "__main__":
    main()
