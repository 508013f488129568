"""Times Wildkey beside its peers, through HTTP, the command line and Python: python -m benchmarks.speed"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import psutil
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.common import (
    SMALL,
    generated_photo,
    peak_gigabytes,
    print_hardware,
    print_table,
    seconds,
)
from benchmarks.peers import Peer
from benchmarks.stand_ins import FUNGI_RECIPES, WILDKEY, command_seconds, make_bundle, random_backbones
from tests.kit import Server
from wildkey import FungiIdentifier, PlotSurveyor, configure_process
from wildkey.base.settings import Settings
from wildkey.engine.engine import Engine
from wildkey.engine.networks import load_network
from wildkey.engine.weights import fetch_pinned
from wildkey.model.bundle import Bundle
from wildkey.model.storage import open_bundle

BUSY = "wildkey_model_busy_seconds"
# Work: its cases, as megapixels and photos.
FUNGI_CASES = [(0.3, 1), (2, 1), (12, 1), (48, 1), (2, 10)]
CASES = {
    "paper": FUNGI_CASES,
    "fast": FUNGI_CASES,
    "default": [(2, 1), (12, 1)],
    "91 tiles": [(9, 1)],
    "plot": [(0.3, 1), (9, 1), (48, 1)],
}
QUICK_CASES = {"fast": [(2, 1), (12, 1)], "default": [(2, 1)], "plot": [(9, 1)]}


@cache
def photos_for(work: str, megapixels: float, count: int) -> list[bytes]:
    return [generated_photo(megapixels, 100 + seed, 4 / 3 if work in FUNGI_RECIPES else 1) for seed in range(count)]


@cache
def matrix_rate() -> float:
    """Operations a second in large matrix products, in Wildkey's precision and the fastest library at hand."""
    engine = Engine(Settings())
    side = 8192 if engine.device.type == "cuda" else 2048
    matrix = torch.randn(side, side, device=engine.device).to(engine.dtype)
    products = [lambda: torch.nn.functional.linear(matrix, matrix)]
    if matrix.is_cpu and matrix.dtype == torch.float32:
        products.append(lambda: matrix.numpy() @ matrix.numpy())
    return 2 * side**3 / min(seconds(product) for product in products for _ in range(8))


def floor_seconds(bundle: Bundle) -> float:
    """One region's arithmetic at that rate."""
    with FlopCounterMode(display=False) as counter:
        for pin, folder in bundle.backbone_sources:
            network = load_network(pin, folder or fetch_pinned(pin))
            network.use_plain_attention()
            network(torch.zeros(1, 3, pin.size, pin.size))
    return counter.get_total_flops() / matrix_rate()


def time_peer(folder: Path, competent: bool, cases: list[list[bytes]], repeats: int) -> tuple[list[float], float]:
    peer = Peer(folder, competent=competent)
    if competent or peer.is_fungi or torch.cuda.is_available():  # beside a plain plot, a first call's cost is nothing
        peer(cases[0])
    return [seconds(lambda photos=photos: peer(photos), repeats) for photos in cases], peak_gigabytes()


def time_command(folder: Path, is_fungi: bool, photos: list[bytes]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        for number, photo in enumerate(photos):
            Path(scratch, f"{number}.jpg").write_bytes(photo)
        return command_seconds(*(["identify", "--together"] if is_fungi else ["survey"]), scratch, "--bundle", folder)


def serving(folder: Path) -> Server:
    task = open_bundle(folder).recipe.task
    return Server(command=(*WILDKEY, "serve"), **{"fungi": "none", "plants": "none", task: folder})


def latencies(
    work: str, folder: Path, sizes: list[tuple[float, int]], repeats: int, memory: list[list[object]]
) -> Iterator[list[object]]:
    bundle, cases = open_bundle(folder), [photos_for(work, *case) for case in sizes]
    is_fungi, peers = bundle.recipe.task == "fungi", []
    for competent in (False, True):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            peers.append(pool.submit(time_peer, folder, competent, cases, repeats if competent else 1).result())
    model, floor = (FungiIdentifier if is_fungi else PlotSurveyor)(bundle), floor_seconds(bundle)
    model.warm_up()
    with serving(folder) as server:
        for at, ((megapixels, count), photos) in enumerate(zip(sizes, cases, strict=True)):
            ask = (
                (lambda photos=photos: server.fungus(*photos))
                if is_fungi
                else (lambda photos=photos: server.plot(*photos))
            )
            answer = ask().raise_for_status().json()
            http = seconds(ask, repeats)
            python = seconds(
                lambda photos=photos: model.identify(photos) if is_fungi else model.survey(*photos), repeats
            )
            regions, (plain, competent) = (
                answer.get("views_used") or answer["settings"]["tiles"],
                (times[at] for times, _ in peers),
            )
            busy_before, spent = server.metric(BUSY), seconds(ask)
            outside = 1 - (server.metric(BUSY) - busy_before) / spent
            times = plain, competent, http, python, time_command(folder, is_fungi, photos)
            yield [
                f"{work}, {count} x {megapixels} MP", *(f"{1000 * each:,.0f}" for each in times),
                f"{competent / http:.1f}x", f"{regions * floor / http:.0%}", f"{outside:.0%}",
            ]  # fmt: skip
        memory.append([work, *(f"{peak:.1f}" for _, peak in peers), f"{peak_gigabytes(server.process.pid):.1f}"])


def requests_a_second(server: Server, photo: bytes, clients: int, duration: float) -> float:
    def keep_asking(_: int) -> int:
        done = 0
        while time.perf_counter() < started + duration:
            done += server.fungus(photo).raise_for_status().is_success
        return done

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(keep_asking, range(clients))) / (time.perf_counter() - started)


def throughputs(work: str, folder: Path, duration: float) -> Iterator[list[object]]:
    """LitServe's column stays empty where it isn't installed."""
    cases = [(2, 1), (2, 64), (12, 32)] if torch.cuda.is_available() else [(2, 1), (2, 32), (12, 32)]

    def rates(starting: Server) -> list[float]:
        with starting as server, ExitStack() as cleanup:
            for worker in psutil.Process(server.process.pid).children(recursive=True):
                cleanup.callback(worker.kill)
            server.fungus(*photos_for(work, 2, 1))
            return [requests_a_second(server, *photos_for(work, size, 1), clients, duration) for size, clients in cases]

    ours = rates(serving(folder))
    theirs = rates(Server(folder, command=(sys.executable, "-m", "benchmarks.peers"))) if find_spec("litserve") else []
    for at, (size, clients) in enumerate(cases):
        peer, ratio = (f"{theirs[at]:.1f}", f"{ours[at] / theirs[at]:.1f}x") if theirs else ("", "")
        yield [f"{work}, {size} MP", clients, peer, f"{ours[at]:.1f}", ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", action="append", help=f"(default: {SMALL}, but `default` keeps its own)")
    parser.add_argument("--full-size", action="store_true", help="the papers' architectures, with random weights")
    parser.add_argument("--work", action="append", choices=list(CASES))
    parser.add_argument("--tiny", action="store_true", help="a tiny model with random weights, to try this command")
    parser.add_argument("--quick", action="store_true", help="a few cases, in a few minutes on two cores")
    parser.add_argument("--repeats", type=int, default=3, help="with --quick, a plot runs once")
    parser.add_argument("--duration", type=float, help="seconds of each throughput run (default: 6; 0 with --quick)")
    options = parser.parse_args()
    duration = (0 if options.quick else 6) if options.duration is None else options.duration
    cases = CASES | QUICK_CASES if options.quick else CASES
    repeats = dict.fromkeys(CASES, options.repeats) | ({"plot": 1, "91 tiles": 1} if options.quick else {})
    configure_process()
    print_hardware()
    print(f"Matrix rate: {matrix_rate() / 1e9:,.0f} GFLOP/s")
    with tempfile.TemporaryDirectory() as name:
        scratch, bundles, memory = Path(name), {}, []
        for work in options.work or (QUICK_CASES if options.quick else CASES):
            backbones = options.backbone or (None if work == "default" else [SMALL])
            if options.full_size or options.tiny:
                backbones = random_backbones(work, scratch, tiny=options.tiny)
            bundles[work] = make_bundle(work, backbones, scratch)
        print_table(
            [
                "Work (ms)",
                "Plain",
                "Competent",
                "HTTP",
                "Python",
                "Command",
                "Competent / HTTP",
                "Of the floor",
                "Outside the backbone",
            ],
            (
                row
                for work, folder in bundles.items()
                for row in latencies(work, folder, cases[work], repeats[work], memory)
            ),
        )
        print_table(["Peak resident GB", "Plain", "Competent", "Wildkey"], memory)
        fungi = [work for work in bundles if work in ("paper", "fast") and duration]
        print_table(
            ["Requests a second", "Clients", "LitServe", "Wildkey", "Ratio"],
            (row for work in fungi for row in throughputs(work, bundles[work], duration)),
        )


if __name__ == "__main__":
    main()
