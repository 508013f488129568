"""Cover's time and error, beside a plain pipeline: python -m benchmarks.cover speed | error COVER_BENCH"""

import argparse
import csv
import io
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.common import SMALL, generated_photo, print_hardware, print_table, seconds
from wildkey import CoverEstimator, configure_process
from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.cover.estimate import cover_answer
from wildkey.cover.fitting import blank_bundle, fit_cover
from wildkey.cover.points import LabelledPoint
from wildkey.cover.progress import progress
from wildkey.cover.reading import GridReader
from wildkey.engine.engine import Engine
from wildkey.model.recipe import load_recipe
from wildkey.model.saving import save_bundle
from wildkey.photos.photo import Photo

LABELS = ["soil", "weed", "crop"]  # in the order of the masks' values
Points = dict[str, list[LabelledPoint]]  # by photo


class PlainPipeline:
    """What one would write first: Pillow, transformers, and scikit-learn's logistic regression on each patch."""

    def __init__(self) -> None:
        from transformers import AutoModel

        self._network = AutoModel.from_pretrained(SMALL.partition("@")[0]).eval()

    @torch.inference_mode()
    def tokens(self, jpeg: bytes, side: int | None) -> np.ndarray:
        """[patches, dimensions] from `side` x `side` tiles of 224 pixels, or from as many as the photo holds."""
        image = Image.open(io.BytesIO(jpeg)).convert("RGB")
        side = side or round(image.width / 224)
        pixels = torch.tensor(np.array(image.resize((224 * side, 224 * side)))) / 255
        pixels = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
        tiles = pixels.unfold(0, 224, 224).unfold(1, 224, 224).flatten(0, 1)
        return (
            torch.cat([self._network(batch).last_hidden_state[:, 1:] for batch in tiles.split(36)])
            .flatten(0, 1)
            .numpy()
        )

    def fit(self, tokens: np.ndarray) -> None:
        from sklearn.linear_model import LogisticRegression

        self._classifier = LogisticRegression(C=0.001).fit(tokens[:300], np.arange(300) % 3)

    def cover(self, jpeg: bytes, side: int | None) -> np.ndarray:
        return self._classifier.predict_proba(self.tokens(jpeg, side)).mean(axis=0)


def time_rows(scratch: Path) -> Iterator[tuple[str, float]]:
    jpeg = generated_photo(9, aspect=1)
    chance, blank = random.Random(0), blank_bundle(load_recipe("cover", "default"))
    points = [LabelledPoint(chance.randrange(3000), chance.randrange(3000), chance.choice(LABELS)) for _ in range(5000)]
    with Engine(Settings.read()) as engine:
        grid = GridReader(blank, engine).read(Photo(generated_photo(9, 1, 1), "", engine.settings), None, Ticket())
        bundle = save_bundle(fit_cover(blank, [grid.describe(points[:500])]), scratch / "bundle")
        model = CoverEstimator(bundle, engine)
        model.warm_up()
        yield "Wildkey, in a running program or service", seconds(lambda: model.estimate(jpeg), 3)
    described = [grid.describe(points)]

    def refit() -> None:
        progress(refitted := fit_cover(blank, described))
        cover_answer(refitted, grid, points[:100])

    yield "Fitting 5,000 points again, and repainting the map", seconds(refit, 3)
    (plain := PlainPipeline()).fit(plain.tokens(jpeg, 2))
    yield "Plain pipeline, running, the same 36 tiles", seconds(lambda: plain.cover(jpeg, 6), 2)
    yield "Plain pipeline, running, 169 tiles at full size", seconds(lambda: plain.cover(jpeg, None))


class Bench:
    """Photos with masks. Their grids stay in the embedding cache, so only the first run is slow."""

    def __init__(self, folder: Path) -> None:
        self.blank, self.chance = blank_bundle(load_recipe("cover", "default")), random.Random(0)
        paths = sorted((folder / "photos").glob("*.jpg"))
        with Engine(Settings.read(), cached=True) as engine:
            reader = GridReader(self.blank, engine)
            self.grids = {path.stem: reader.read(Photo.of(path, engine.settings), None, Ticket()) for path in paths}
        self.masks = {name: np.array(Image.open(folder / "masks" / f"{name}.png")) for name in self.grids}
        self.truth = {
            name: 100 * np.bincount(mask.ravel(), minlength=3) / mask.size for name, mask in self.masks.items()
        }
        self.given: Points = {}
        with (folder / "points.csv").open() as file:
            for row in csv.DictReader(file):
                point = LabelledPoint(int(row["x"]), int(row["y"]), row["label"])
                self.given.setdefault(Path(row["filename"]).stem, []).append(point)

    def random_points(self, name: str, count: int) -> list[LabelledPoint]:
        height, width = self.masks[name].shape
        places = ((self.chance.randrange(width), self.chance.randrange(height)) for _ in range(count))
        return [LabelledPoint(x, y, LABELS[self.masks[name][y, x]]) for x, y in places]

    def clicks(self, name: str, count: int) -> list[LabelledPoint]:
        """So many for each label."""
        points = self.random_points(name, 300 * count)
        chosen = (point for label in LABELS for point in [each for each in points if each.label == label][:count])
        return [LabelledPoint(point.x, point.y, point.label, random=False) for point in chosen]

    def draw(self, photos: int, points: Callable[[str], list[LabelledPoint]]) -> Points:
        return {name: points(name) for name in self.chance.sample(sorted(self.grids), photos)}

    def figures(self, draws: Sequence[Points], own_points: int = 0, tested: int = 2) -> list[str]:
        """For a model from each draw, on so many of the other photos."""
        errors, held, widths = [], [], []
        for draw in draws:
            bundle = fit_cover(self.blank, [self.grids[name].describe(points) for name, points in draw.items()])
            others = sorted(self.grids.keys() - draw.keys())
            for name in self.chance.sample(others, min(tested, len(others))):
                answer = cover_answer(bundle, self.grids[name], self.random_points(name, own_points))
                found = {each.label: (each.percent, each.low, each.high) for each in answer.cover}
                percent, low, high = np.array([found.get(label, (0, 0, 0)) for label in LABELS]).T
                errors.append(abs(percent - self.truth[name]))
                held.append((low <= self.truth[name]) & (self.truth[name] <= high))
                widths.append((high - low)[1:])
        soil, weed, crop = np.mean(errors, axis=0)
        return [*(f"{error:.2f}" for error in (weed, crop, soil)), f"{np.mean(held):.0%}", f"{np.mean(widths):.1f}"]


def error_rows(bench: Bench, draws: int) -> Iterator[list[str]]:
    """The luck of a draw matters more than that of the test photos, so there are many draws with few of those."""

    def drawn(photos: int, count: int, place: Callable[..., list[LabelledPoint]] = bench.random_points) -> list[Points]:
        return [bench.draw(photos, partial(place, count=count)) for _ in range(draws)]

    yield ["The set's own 100 random points on each of 5 photos", *bench.figures([bench.given], tested=20)]
    yield ["Other draws of 100 points on each of 5 photos", *bench.figures(usual := drawn(5, 100))]
    yield ["The same, and 100 in the measured photo itself", *bench.figures(usual, own_points=100)]
    yield ["100 points on 1 photo", *bench.figures(drawn(1, 100))]
    yield ["100 points on each of 10 photos", *bench.figures(drawn(10, 100))]
    yield ["Only 30 clicks for each label on each of 3 photos", *bench.figures(drawn(3, 30, bench.clicks))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "error"])
    parser.add_argument("bench", type=Path, nargs="?", help="for error: the folder cover-bench")
    parser.add_argument("--draws", type=int, default=100)
    options = parser.parse_args()
    configure_process()
    print_hardware()
    if options.what == "speed":
        with tempfile.TemporaryDirectory() as scratch:
            print_table(["A photo of 9 megapixels", "Seconds"], time_rows(Path(scratch)))
    else:
        headings = ["Taught by", "Weed", "Crop", "Soil", "Intervals that hold", "Their width"]
        print_table(headings, error_rows(Bench(options.bench), options.draws))


if __name__ == "__main__":
    main()
