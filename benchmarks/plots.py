"""Every figure in docs/accuracy-plots.md: python -m benchmarks.plots WHAT DATA [--backbone ID@SIZE]

DATA holds the folders plants-bench and quadrats-real. Settings were chosen on transects T1 and T2, so the rest is
reported apart. Embeddings are cached, so a second run takes seconds.
"""

import argparse
import io
import random
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from PIL import Image, ImageDraw, ImageFilter, ImageOps

from benchmarks.common import SMALL, print_table, seconds, train
from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.engine.engine import Engine
from wildkey.model.bundle import Bundle
from wildkey.model.heads.linear import Linear
from wildkey.model.parts import Tiling, Views
from wildkey.model.recipe import load_recipe
from wildkey.photos.marks import Mark
from wildkey.photos.photo import Photo
from wildkey.plots.answer import PlotAnswer
from wildkey.plots.change import compare_visits
from wildkey.plots.model import PlotModel
from wildkey.plots.options import PlotOptions
from wildkey.plots.threshold import f1
from wildkey.records.run import Run
from wildkey.taxonomy.taxa import Taxa
from wildkey_training.evaluation.labelled_plots import LabelledPlots
from wildkey_training.evaluation.plots import best_threshold, mean_f1, run_plot_trials
from wildkey_training.examples import Example, Examples
from wildkey_training.training import OfflineTrainer, learn

TUNING = ("t1", "t2")
CUT = 0.03  # of the side, off two edges
PLANTED_PLOTS = 12
Rows = Iterator[list[object]]


@dataclass(frozen=True)
class Plot:
    path: Path
    is_for_tuning: bool
    species: set[str]


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.data, self.scratch, self.options = options.data, scratch, options
        self.engine = Engine(Settings(), cached=True)
        self.examples = Examples.read([self.data / "plants-bench/train.csv"])
        self.labelled = LabelledPlots.read([self.data / "plants-bench/quadrats.csv"], self.examples.taxa)
        plots = [
            Plot(
                Path(each.job.paths[0]), each.transect in TUNING, {self.labelled.taxa[at].species for at in each.truth}
            )
            for each in self.labelled.plots
        ]
        self.plots = sorted(plots, key=lambda plot: plot.path)
        self.others = [plot for plot in self.plots if not plot.is_for_tuning]

    def train(self, examples: Examples, recipe: str = "default", **changes: object) -> Bundle:
        chosen = load_recipe("plants", recipe, self.options.backbone or [SMALL]).model_copy(update=changes)
        return train(chosen, examples, self.scratch / "bundle")

    def survey(self, bundle: Bundle, photos: Sequence[Path | bytes]) -> list[PlotAnswer]:
        model = PlotModel(bundle, self.engine)
        return [model.answer(Photo.of(each, self.engine.settings), PlotOptions(), Ticket()) for each in photos]

    def lists(self) -> None:
        headings = ["Recipe", "Threshold", "F1", "T1 and T2", "The rest", "Tiles"]
        recipes = self.options.recipe or ["paper", "winner", "default"]
        print_table(headings, (row for recipe in recipes for row in self._lists(recipe)))

    def _lists(self, name: str) -> Rows:
        if name == "winner":  # of PlantCLEF 2025: the maximum over grids 1 to 6, here over a linear head
            tiling = Tiling(grids=[1, 2, 3, 4, 5, 6], square_tiles=False, threshold=0.0)
            bundle = self.train(self.examples, "paper", heads=[Linear()], tiling=tiling, views=Views(train=["square"]))
        else:
            bundle = self.train(self.examples, name)
        trials, _ = run_plot_trials(self.labelled, Run(bundle, PlotOptions()), self.engine)
        parts = [[each for each in trials if (each.plot.transect in TUNING) == wanted] for wanted in (True, False)]
        thresholds = {} if name == "winner" else {"the bundle's": trials[0].answer.settings.threshold}
        for source, threshold in (thresholds | {"fitted on T1 and T2": best_threshold(parts[0])}).items():
            scores = (mean_f1(part, threshold) for part in (trials, *parts))
            yield [name, f"{threshold:.2f}, {source}", *scores, fmean(each.answer.settings.tiles for each in trials)]

    def steady(self) -> None:
        """Each plot beside itself with a little cut off. Nothing was tuned on the cut of the opposite edges."""
        bundle = self.train(self.examples)
        before = self.survey(bundle, [plot.path for plot in self.plots])
        headings = ["Edges", "Plots", "Jaccard distance", "Called changed", "Moved and marked", "Listed and marked"]
        print_table(headings, (row for opposite in (False, True) for row in self._steady(bundle, before, opposite)))

    def _steady(self, bundle: Bundle, before: list[PlotAnswer], opposite: bool) -> Rows:
        after = self.survey(bundle, [jpeg(reframed(plot.path, at, opposite)) for at, plot in enumerate(self.plots)])
        for part, wanted in {"All": (True, False), "T1 and T2": (True,), "The rest": (False,)}.items():
            pairs = [
                pair for plot, *pair in zip(self.plots, before, after, strict=True) if plot.is_for_tuning in wanted
            ]
            changes = [compare_visits(*pair) for pair in pairs]
            moved = [change for each in changes for change in each if change.verdict != "kept"]
            marked = [
                any(a.candidates[key].borderline for a in pair if key in a.candidates)
                for pair, each in zip(pairs, changes, strict=True)
                for key in (change.species.key for change in each if change.verdict != "kept")
            ]
            yield [
                "opposite" if opposite else "first",
                f"{part}: {len(pairs)}",
                fmean(sum(change.verdict != "kept" for change in each) / max(len(each), 1) for each in changes),
                sum(any(change.verdict in ("gained", "lost") for change in each) for each in changes),
                f"{sum(marked)} of {len(moved)}",
                fmean(species.borderline for first, _ in pairs for species in first.species),
            ]

    def planted(self) -> None:
        """Four species are added to each plot, from photos that the bundle is trained without, and it is reframed."""
        unseen = {item.label: item for item in self.examples.items}
        bundle = self.train(replace(self.examples, items=[i for i in self.examples.items if i is not unseen[i.label]]))
        numbered = [(at, plot) for at, plot in enumerate(self.plots) if not plot.is_for_tuning][::2][:PLANTED_PLOTS]
        waiting = random.Random(0).sample(list(unseen.values()), len(unseen))
        verdicts = []
        for at, plot in numbered:
            added = [item for item in waiting if self._name(item) not in plot.species][:4]
            waiting = [item for item in waiting if item not in added]
            later = with_plants(reframed(plot.path, at), [item.path for item in added], random.Random(at))
            found = {
                each.species.species: each.verdict
                for each in compare_visits(*self.survey(bundle, [plot.path, jpeg(later)]))
            }
            verdicts += [found.get(self._name(item)) for item in added]
        kinds = ("gained", "uncertain", "kept", None)
        print_table(
            ["Added", "Gained", "Uncertain", "Wrongly listed before", "Not listed"],
            [[len(verdicts), *map(verdicts.count, kinds)]],
        )

    def small(self) -> None:
        """Bundles that lack most of the plots' species, two of each size. Each has the grass-like Typha."""
        headings = ["Species", "Threshold", "F1 for its own", "Wrong names a plot", "Names on the real plots"]
        print_table(headings, map(self._small, (2, 5, 22)))

    def _small(self, size: int) -> list[object]:
        names = sorted(taxon.species for taxon in self.examples.taxa)
        typha = names.pop(next(at for at, name in enumerate(names) if name.startswith("Typha")))
        thresholds, hits, listed, present, on_real = [], 0, 0, 0, []
        for seed in range(2):
            known = {typha, *random.Random(seed).sample(names, size - 1)}
            bundle = self.train(self._only(known))
            for plot, answer in zip(self.others, self.survey(bundle, [each.path for each in self.others]), strict=True):
                hits += len(names_in(answer) & plot.species)
                listed, present = listed + len(answer.species), present + len(known & plot.species)
            real = self.survey(bundle, sorted((self.data / "quadrats-real").glob("*.jpg")))
            on_real += [f"{each.species} {each.score:.2f}" for answer in real for each in answer.species]
            thresholds.append(real[0].settings.threshold)
        return [size, fmean(thresholds), 2 * hits / (listed + present), (listed - hits) / 2 / len(self.others), on_real]

    def taught(self) -> None:
        """Ten species are left out of training, and then taught by one point each, where the full bundle saw them."""
        marks: dict[str, tuple[Plot, Mark]] = {}
        for plot, answer in zip(
            self.plots, self.survey(self.train(self.examples), [each.path for each in self.plots]), strict=True
        ):
            for each in answer.species:
                if each.species in plot.species and plot.is_for_tuning and len(marks) < 10:
                    left, top, right, bottom = each.boxes[0]
                    marks.setdefault(each.species, (plot, Mark(((left + right) / 2, (top + bottom) / 2))))
        bundle = self.train(self._only({taxon.species for taxon in self.examples.taxa} - set(marks)))
        points = Examples(bundle.taxa.copy())
        for taxon in self.examples.taxa:
            if taxon.species in marks:
                plot, mark = marks[taxon.species]
                points.items.append(Example(str(plot.path), points.taxa.include(taxon), mark=mark))
        grown = learn(bundle, points, OfflineTrainer(self.engine, self.scratch)).fit.bundle
        rows = []
        for name, each in {"Before": bundle, "After": grown}.items():
            answers = self.survey(each, [plot.path for plot in self.others])
            pairs = [(names_in(answer), plot.species) for plot, answer in zip(self.others, answers, strict=True)]
            listed, present = ([names & set(marks) for names in side] for side in zip(*pairs, strict=True))
            hits = sum(len(ours & true) for ours, true in zip(listed, present, strict=True))
            found = f"{hits} of {sum(map(len, present))}"
            rows.append([name, fmean(f1(*pair) for pair in pairs), found, sum(map(len, listed)) - hits])
        print_table(["Bundle", "F1 on the other plots", "Taught species found", "Wrongly listed"], rows)

    def time(self) -> None:
        """Uncached, beside the 45 tiles of bundles from version 0.2."""
        bundle, rows = self.train(self.examples), []
        older = bundle.recipe.model_copy(update={"tiling": Tiling(grids=[6], closer_grid=8)})
        self.engine = Engine(Settings())
        for name, each in {"45 tiles": bundle.with_manifest(recipe=older), "default": bundle}.items():
            (model := PlotModel(each, self.engine)).warm_up()
            photos = [Photo.of(plot.path, self.engine.settings) for plot in self.plots[::10]]
            answers = (model.answer(photo, PlotOptions(), Ticket()) for photo in photos)
            rows.append([name, seconds(partial(list, answers)) / len(photos)])
        print_table(["Tiling", "Seconds a plot"], rows)

    def _name(self, item: Example) -> str:
        return self.examples.taxa[item.label].species

    def _only(self, species: set[str]) -> Examples:
        taxa, items = Taxa(), [item for item in self.examples.items if self._name(item) in species]
        return Examples(taxa, [replace(item, label=taxa.include(self.examples.taxa[item.label])) for item in items])


def names_in(answer: PlotAnswer) -> set[str]:
    return {each.species for each in answer.species}


def reframed(path: Path, number: int, opposite: bool = False) -> Image.Image:
    """Each pair of edges that meet has its turn."""
    picture = Image.open(path)
    across, down = (round(CUT * side) for side in picture.size)
    left, top = across * ((number % 2 == 0) != opposite), down * ((number % 4 < 2) != opposite)
    return picture.crop((left, top, left + picture.width - across, top + picture.height - down))


def with_plants(plot: Image.Image, photos: Sequence[str], chance: random.Random) -> Image.Image:
    """One photo somewhere in each quarter of the plot, as a soft disc of the size that the plot's own have."""
    half = min(plot.size) // 2
    for quarter, path in enumerate(photos):
        side = round(2 * half * chance.uniform(0.18, 0.42))
        ImageDraw.Draw(mask := Image.new("L", (side, side))).ellipse((8, 8, side - 8, side - 8), fill=255)
        left, top = (half * place + chance.randrange(half - side) for place in divmod(quarter, 2))
        plant = ImageOps.fit(Image.open(path).convert("RGB"), (side, side))
        plot.paste(plant, (left, top), mask.filter(ImageFilter.GaussianBlur(4)))
    return plot


def jpeg(picture: Image.Image) -> bytes:
    picture.save(file := io.BytesIO(), "JPEG", quality=95)
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="+", choices=["lists", "steady", "planted", "small", "taught", "time"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--backbone", action="append", help=f"default: {SMALL}")
    parser.add_argument("--recipe", action="append", help="for `lists`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        for what in options.what:
            getattr(bench, what)()


if __name__ == "__main__":
    main()
