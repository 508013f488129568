"""Embeddings, cover and training through each of their interfaces, at a usual size and at ten times that.

python -m benchmarks.interfaces [--work embeddings|cover|points|names]
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from string import ascii_lowercase

from benchmarks.common import SMALL, generated_folder, print_hardware, print_table, seconds
from benchmarks.stand_ins import command_seconds, make_bundle
from tests.kit import Server, write_csv
from wildkey import CoverEstimator, FungiIdentifier, configure_process
from wildkey.base.settings import Settings

LABELS = ["soil", "grass", "moss"]
Rows = Iterator[list[object]]


def photos(scratch: Path, count: int, megapixels: int) -> tuple[Path, list[Path]]:
    folder = generated_folder(scratch / f"{count}x{megapixels}", count, megapixels)
    return folder, sorted(folder.rglob("*.jpg"))


def embeddings(scratch: Path) -> Rows:
    bundle, most = make_bundle("fast", [SMALL], scratch), Settings().max_photos
    with Server(fungi=bundle, plants="none") as server, FungiIdentifier(bundle) as model:
        model.warm_up()

        def post(paths: list[Path]) -> None:
            for start in range(0, len(paths), most):
                files = [("images", path.read_bytes()) for path in paths[start : start + most]]
                server.http.post("/embeddings", files=files).raise_for_status()

        for count in (20, 200):
            folder, paths = photos(scratch, count, 2)
            yield [
                f"Embeddings for {count} photos of 2 MP",
                *(seconds(partial(work, paths)) for work in (post, model.embed)),
                command_seconds("embed", folder, "--bundle", bundle, "--out", scratch / f"{count}.parquet"),
            ]


def cover(scratch: Path) -> Rows:
    bundle = make_bundle("cover", None, scratch)
    with Server(fungi="none", plants="none", cover=bundle) as server, CoverEstimator(bundle) as model:
        model.warm_up()

        def post(path: Path) -> None:
            server.http.post("/plants/cover", files={"image": path.read_bytes()}).raise_for_status()

        for count, megapixels in ((1, 9), (10, 9), (1, 90)):
            folder, paths = photos(scratch, count, megapixels)
            yield [
                f"Cover for {count} x {megapixels} MP",
                *(seconds(partial(list, map(work, paths))) for work in (post, model.estimate)),
                command_seconds("cover", folder, "--bundle", bundle),
            ]


def points(scratch: Path) -> Rows:
    chance = random.Random(0)
    for count in (5, 50):
        rows = [
            {"filename": path, "x": chance.randrange(3400), "y": chance.randrange(2500), "label": chance.choice(LABELS)}
            for path in photos(scratch, count, 9)[1] * 100
        ]
        table = write_csv(scratch / "points.csv", [row | {"kind": "random"} for row in rows])
        spent = command_seconds("train", "cover", table, "--out", scratch / f"points-{count}")
        yield [f"Training cover from 100 points on each of {count} photos of 9 MP", "", "", spent]


def names(scratch: Path) -> Rows:
    """Made-up names, since those on Wildkey's own list need no reading."""
    chance = random.Random(0)
    for count in (30, 300):
        rows = [{"species": "Russula " + "".join(chance.choices(ascii_lowercase, k=9))} for _ in range(count)]
        table = write_csv(scratch / "checklist.csv", rows)
        spent = command_seconds("train", "fungi", "--checklist", table, "--out", scratch / f"names-{count}")
        yield [f"Training fungi from {count} names", "", "", spent]


def main() -> None:
    works = {work.__name__: work for work in (embeddings, cover, points, names)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", action="append", choices=list(works))
    chosen = parser.parse_args().work or works
    configure_process()
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row for name in chosen for row in works[name](Path(scratch)))
        print_table(["Work (seconds)", "HTTP", "Python", "Command"], rows)


if __name__ == "__main__":
    main()
