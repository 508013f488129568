"""The accuracy figures for fungi: python -m benchmarks.accuracy WHAT DATA [--backbone ID@SIZE]

DATA holds the folders fungi-bench, many-bench, fungi-open and plants-open.
"""

import argparse
import random
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean

import torch

from benchmarks.common import SMALL, print_table, seconds, train
from wildkey import FungiIdentifier
from wildkey.base.settings import Settings
from wildkey.engine.engine import Engine
from wildkey.fungi.options import FungiOptions
from wildkey.model.bundle import Bundle, Calibration
from wildkey.model.fitting import fit
from wildkey.model.heads.projection import Projection
from wildkey.model.learning import embed_photos
from wildkey.model.parts import Views
from wildkey.model.recipe import load_recipe
from wildkey.model.references import References
from wildkey.model.storage import open_bundle, starter_path
from wildkey.records.run import Run
from wildkey_training.evaluation.fungi import Trial, fungi_figures, run_trials
from wildkey_training.examples import Example, Examples
from wildkey_training.training import OfflineTrainer, learn
from wildkey_training.trying_classifiers import tried_on_sample_photos

SPLITS = (1, 2, 3)
Rows = Iterator[list[object]]


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.data, self.scratch, self.options = options.data, scratch, options
        self.engine = Engine(Settings(), cached=True)
        self.trainer = OfflineTrainer(self.engine, scratch)

    def train(self, examples: Examples, recipe: str = "fast", **changes: object) -> Bundle:
        chosen = load_recipe(
            "fungi", recipe, None if self.options.own_backbones else self.options.backbone or [SMALL]
        ).model_copy(update=changes)
        return train(chosen, examples, self.scratch / "bundle")

    def read(self, *names: str, bundle: Bundle | None = None) -> Examples:
        return Examples.read([self.data / name for name in names], known=bundle and bundle.taxa)

    def trials(self, bundle: Bundle, examples: Examples, **options: object) -> list[Trial]:
        return run_trials(examples, Run(bundle, FungiOptions(top_k=5, **options)), self.engine)[0]

    def tested(self, bundle: Bundle, split: int, **options: object) -> list[Trial]:
        return self.trials(bundle, self.read(f"fungi-bench/test-{split}.csv", bundle=bundle), **options)

    def fungi(self) -> None:
        headings = ["Recipe", "Top-1 / top-5", "Tuning half", "Other half", "ECE", "Shortlist holds", "Views", "Fit, s"]
        print_table(
            headings, (row for recipe in self.options.recipe or ["paper", "fast"] for row in self._fungi(recipe))
        )

    def _fungi(self, recipe: str) -> Rows:
        runs: dict[str, list[tuple[Bundle, list[Trial]]]] = {}
        for split in SPLITS:
            bundle = self.train(self.read(f"fungi-bench/train-{split}.csv"), recipe)
            runs.setdefault(recipe, []).append((bundle, self.tested(bundle, split)))
            if bundle.recipe.views.if_unsure:
                runs.setdefault(f"{recipe}, all views", []).append((bundle, self.tested(bundle, split, all_views=True)))
        fitting = seconds(lambda: fit(bundle, self.engine, self.trainer))
        tuning = set(sorted(taxon.species for taxon in bundle.taxa)[::2])
        for name, results in runs.items():
            pooled = [trial for _, trials in results for trial in trials]
            halves = (
                [trial for trial in pooled if (trial.truth.species in tuning) == wanted] for wanted in (True, False)
            )
            figures, each_ece = (
                fungi_figures(pooled),
                [fungi_figures(trials)["ece"] for _, trials in results],
            )
            ece = f"{figures['ece']:.3f} ({min(each_ece):.3f} to {max(each_ece):.3f})"
            yield [
                name,
                accuracy(pooled),
                *map(accuracy, halves),
                ece,
                figures["shortlist_coverage"],
                figures["views_per_photo"],
                fitting,
            ]

    def names(self) -> None:
        """With the recipes' own backbones: photos with names, names alone, the starter and an imported classifier."""
        headings = [
            "Model",
            "Top-1 / top-5",
            "ECE",
            "Shortlist holds",
            "Species verdicts",
            "Right",
            "For unknown fungi",
            "Unfamiliar",
            "Of plants",
        ]
        models = self.options.recipe or ["default", "names", "starter", "imported as it is", "imported"]
        print_table(headings, (row for model in models for row in self._with_strangers(model)))

    def _model(self, name: str, split: int) -> Bundle:
        if name == "starter":
            return open_bundle(starter_path("fungi"))
        examples = self.read(f"fungi-bench/train-{split}.csv")
        if name == "names":
            return train(load_recipe("fungi", "default"), replace(examples, items=[]), self.scratch / "bundle")
        bundle = train(load_recipe("fungi", "fast" if "imported" in name else name), examples, self.scratch / "bundle")
        if "imported" not in name:
            return bundle
        classifier = self._linear_classifier(bundle, examples)
        return tried_on_sample_photos(classifier, self.engine) if name == "imported" else classifier

    def _linear_classifier(self, fast: Bundle, examples: Examples) -> Bundle:
        """A stand-in for somebody's classifier: a last layer on the same backbone, trained in the usual way."""
        views = fast.recipe.views.train
        recipe = load_recipe("fungi", "imported", fast.recipe.backbones)
        recipe = recipe.model_copy(update={"views": Views(train=views)})
        bundle = replace(fast.with_manifest(recipe=recipe, calibration=Calibration()), references=References())
        embedded = embed_photos(bundle, [item.path for item in examples.items], self.engine)
        features = torch.cat([torch.from_numpy(each.features[0]) for each in embedded])
        labels = torch.tensor([item.label for item in examples.items]).repeat_interleave(len(views))
        torch.manual_seed(0)
        layer = torch.nn.Linear(features.shape[1], len(fast.taxa))
        optimiser = torch.optim.Adam(layer.parameters(), 0.003)
        for _ in range(100):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(layer(features), labels).backward()
            optimiser.step()
        return replace(bundle, weights=[recipe.heads[0].imported(layer.weight.detach(), layer.bias.detach())])

    def _with_strangers(self, name: str) -> Rows:
        """A test photo of a species that the bundle lacks counts as wrong."""
        pooled: dict[int, list[Trial]] = {1: [], 2: [], 3: []}  # by the number of photos in a query
        strangers, plants = [], []
        for split in self.options.split or SPLITS:
            bundle = self._model(name, split)
            examples = self.read(f"fungi-bench/test-{split}.csv", bundle=bundle)
            for photos, trials in pooled.items():
                trials += self.trials(bundle, in_groups(examples, photos))
            unknown = self.trials(bundle, self.read("fungi-bench/unknown.csv", bundle=bundle))
            strangers += [trial for trial in unknown if not trial.is_known]
            others = self.read("plants-open/photos.csv", bundle=bundle)
            plants += self.trials(bundle, in_groups(replace(others, items=others.items[::16]), 1))
        wanted = "ece shortlist_coverage species_verdict_share species_verdict_precision unknown_species_verdict_share"
        for photos, trials in pooled.items():
            figures = fungi_figures(trials + strangers * (photos == 1))
            unfamiliar = (fmean(trial.answer.unfamiliar for trial in some) for some in (trials, plants))
            yield [f"{name}, {photos} at once", accuracy(trials), *map(figures.get, wanted.split()), *unfamiliar]

    def many(self) -> None:
        """With 30 photos of each species. One view of each is enough for the comparison, and 11 times quicker."""
        print_table(["Recipe", "Top-1 / top-5", "ECE", "Shortlist holds"], map(self._many, ("fast", "default")))

    def _many(self, name: str) -> list[object]:
        recipe = load_recipe("fungi", name).model_copy(update={"views": Views()})
        bundle = train(recipe, self.read("many-bench/train.csv"), self.scratch / "bundle")
        figures = fungi_figures(trials := self.trials(bundle, self.read("many-bench/test.csv", bundle=bundle)))
        return [name, accuracy(trials), figures["ece"], figures["shortlist_coverage"]]

    def cost(self) -> None:
        print_table(["Recipe", "Milliseconds a photo"], map(self._cost, ("paper", "fast")))

    def _cost(self, recipe: str) -> list[object]:
        """One test photo of each species, one at a time and uncached. Longer training wouldn't change the time."""
        heads = {"heads": [Projection(max_epochs=1)]} if recipe == "paper" else {}
        identifier = FungiIdentifier(self.train(self.read("fungi-bench/train-1.csv"), recipe, **heads))
        identifier.warm_up()
        photos = [item.path for item in self.read("fungi-bench/test-1.csv").items[::6]]
        return [recipe, round(1000 * seconds(lambda: list(map(identifier.identify, photos))) / len(photos))]

    def trust(self) -> None:
        print_table(
            ["Check", "Result"],
            (row for check in (self._strangers, self._few_photos, self._adding, self._open_views) for row in check()),
        )

    def _strangers(self) -> Rows:
        bundle = self.train(self.read("fungi-open/photos.csv"))
        for name in ("plants-open/photos.csv", "fungi-bench/test-1.csv"):
            examples = self.read(name, bundle=bundle)
            singly = replace(examples, items=[replace(item, observation_id="") for item in examples.items])
            yield [
                f"flagged unfamiliar by a `fungi-open` bundle: {name}",
                fmean(trial.answer.unfamiliar for trial in self.trials(bundle, singly)),
            ]
        areas = []
        for split in SPLITS:
            bundle = self.train(self.read(f"fungi-bench/train-{split}.csv"))
            both = self.read(f"fungi-bench/test-{split}.csv", "fungi-bench/unknown.csv", bundle=bundle)
            areas.append(fungi_figures(self.trials(bundle, both))["unknown_species_auroc"])
        yield ["AUROC of the top probability, known against unknown species", fmean(areas)]

    def _few_photos(self) -> Rows:
        """Every photo is a training or a test photo, so counts of 1 and 8 can be set side by side."""
        everything = self.read(*(f"fungi-bench/{part}-{split}.csv" for part in ("train", "test") for split in SPLITS))
        items = list({item.path: item for item in everything.items}.values())
        for name, counts in {
            "1 photo each": (1,),
            "1 photo, but 3 for a fifth": (1, 1, 1, 1, 3),
            "1 or 8 photos": (1, 8),
        }.items():
            trials = []
            for seed in SPLITS:
                first, rest = take(random.Random(seed).sample(items, len(items)), counts)
                bundle = self.train(replace(everything, items=first))
                trials += self.trials(bundle, replace(everything, items=take(rest, (10 - max(counts),))[0]))
            figures = fungi_figures(trials)
            by_count = ", ".join(f"{row['photos']}: {row['top1']:.3f}" for row in figures["by_training_photos"])
            calibration = "ECE {ece:.3f}; shortlist holds {shortlist_coverage:.3f}".format(**figures)
            yield [name, f"{calibration}; top-1 by photos {by_count}"]

    def _adding(self) -> Rows:
        examples = self.read("fungi-bench/train-1.csv")
        afresh = accuracy(self.tested(self.train(examples), 1))
        bundle = self.train(replace(examples, items=examples.items[:180:2]))
        bundle = learn(bundle, self.read("fungi-bench/train-1.csv", bundle=bundle), self.trainer).fit.bundle
        yield ["trained afresh; grown from a third with `add`", f"{afresh}; {accuracy(self.tested(bundle, 1))}"]

    def _open_views(self) -> Rows:
        examples = self.read("fungi-open/photos.csv")
        observations = sorted({(item.label, item.observation_id) for item in examples.items})
        sizes = Counter(label for label, _ in observations)
        results: dict[bool, list[Trial]] = {False: [], True: []}
        for seed, fold in product(SPLITS, range(5)):
            dealt = sorted(random.Random(seed).sample(observations, len(observations)), key=lambda key: key[0])
            held = {key for key in dealt[fold::5] if sizes[key[0]] > 1}
            parts = (
                [item for item in examples.items if ((item.label, item.observation_id) in held) == out]
                for out in (False, True)
            )
            kept, asked = (replace(examples, items=part) for part in parts)
            bundle = self.train(kept)
            for all_views, trials in results.items():
                trials += self.trials(bundle, asked, all_views=all_views)
        views = sum(trial.answer.views_used for trial in results[False]) / sum(
            len(trial.photos) for trial in results[False]
        )
        yield [
            f"{len(results[True]) // len(SPLITS)} held-out `fungi-open` observations: {views:.1f} views; all 11",
            "; ".join(map(accuracy, results.values())),
        ]


def accuracy(trials: Sequence[Trial]) -> str:
    return " / ".join(f"{fmean(trial.in_top(k) for trial in trials):.3f}" for k in (1, 5))


def in_groups(examples: Examples, size: int) -> Examples:
    """Each species' photos as specimens of this many."""
    by_species = sorted(examples.items, key=lambda item: item.label)
    items = [replace(item, observation_id=f"{item.label}-{at // size}") for at, item in enumerate(by_species)]
    return replace(examples, items=items)


def take(items: Sequence[Example], counts: Sequence[int]) -> tuple[list[Example], list[Example]]:
    """The first photos of each species, as many as `counts` gives it in turn, and the others."""
    seen: Counter[int] = Counter()
    taken, others = [], []
    for item in items:
        seen[item.label] += 1
        (taken if seen[item.label] <= counts[item.label % len(counts)] else others).append(item)
    return taken, others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["fungi", "cost", "trust", "names", "many"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--backbone", action="append", help=f"default: {SMALL}")
    parser.add_argument("--own-backbones", action="store_true", help="keep each recipe's own")
    parser.add_argument("--recipe", action="append")
    parser.add_argument("--split", action="append", type=int, help="for `names`; default: all three")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        getattr(Bench(options, Path(scratch)), options.what)()


if __name__ == "__main__":
    main()
