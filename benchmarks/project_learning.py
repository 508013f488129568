"""How accuracy rises as a person checks a project's records, in the queue's order and at random.

    python -m benchmarks.project_learning DATA --backbone facebook/dinov2-small@224

DATA has `train-K.csv` and `test-K.csv`, with the columns `filename` and `species`. A model is trained on the first, one
view a photo. For each seed, half of each species' photos in the second go into a project, where their labels stand in
for the person. The other half is never taught, and measures the model.
"""

import argparse
import csv
import random
import statistics
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import SMALL, print_hardware, print_table, train
from wildkey.base.settings import Settings
from wildkey.engine.engine import Engine
from wildkey.fungi.model import FungiModel
from wildkey.fungi.options import FungiOptions
from wildkey.model.bundle import Bundle
from wildkey.model.edits import remove_species
from wildkey.model.fitting import fit
from wildkey.model.recipe import load_recipe
from wildkey.model.saving import save_bundle
from wildkey.model.storage import open_bundle
from wildkey.project.answering import Answerer
from wildkey.project.changes import Change
from wildkey.project.checking import edit_records
from wildkey.project.edits import Edit, Seen
from wildkey.project.gallery import Search, gallery
from wildkey.project.intake import Intake
from wildkey.project.learning import bundle_in_use, learn_into_own_bundle
from wildkey.project.names import NameIndex, Names
from wildkey.project.store import Project
from wildkey.project.teaching import Teacher
from wildkey.records.jobs import Jobs
from wildkey.records.record import ObservationRecord
from wildkey.records.run import Run
from wildkey.taxonomy.names import name_key
from wildkey_training.examples import Examples

ONE_VIEW = 'extends = "default"\n[views]\ntrain = ["original"]\nquery = ["original"]\nif_unsure = []\n'


@dataclass
class Trial:
    engine: Engine
    truth: dict[str, str]  # each photo's species, by its file's name
    pool: list[Path]
    test: list[Path]
    folder: Path

    def curve(self, base: Bundle, order: str, rounds: int, step: int) -> Iterator[tuple[float, float]]:
        """After each round: the share of the test photos, and of the project's records, that have the right name."""
        assert base.folder
        project, bundle = Project(self.folder / order, create=True), base
        jobs, intake = self._jobs(self.pool), Intake(project, self.engine.settings)
        deque(intake.keeping(jobs.jobs, Run(base, FungiOptions()).records(jobs.jobs, self.engine)), maxlen=0)
        yield self._accuracy(bundle), self._right_in(project)
        for _ in range(rounds):
            self._check(project, bundle, order, step)
            learn_into_own_bundle(
                Teacher(project, self.engine, lambda items, total, description: iter(items)), bundle, ""
            )
            bundle = open_bundle(bundle_in_use(project.folder, base.folder))
            answerer = Answerer(project, FungiModel(bundle, self.engine), bundle.info)
            deque(answerer.answer(answerer.due(again=True)), maxlen=0)
            yield self._accuracy(bundle), self._right_in(project)

    def _check(self, project: Project, bundle: Bundle, order: str, count: int) -> None:
        """The pool was shuffled, so the order in which records were added is a random one."""
        index = NameIndex("fungi", bundle.taxa)
        with project.writing() as database:
            for card in gallery(database, Search(status="unchecked", order=order, limit=count)).records:
                seen, edit = Seen(uid=card.uid, revision=card.revision), Edit(name=self.truth[card.label])
                edit_records(Change(database, ""), [seen], edit, Names(lambda _: index))

    def _accuracy(self, bundle: Bundle) -> float:
        records = Run(bundle, FungiOptions(top_k=1)).records(self._jobs(self.test).jobs, self.engine)
        return statistics.fmean(
            self._is_right(record.id, [record.answer.predictions[0].species])
            for record in records
            if isinstance(record, ObservationRecord) and record.answer
        )

    def _right_in(self, project: Project) -> float:
        with project.reading() as database:
            pages = (gallery(database, Search(offset=at, limit=500)) for at in range(0, len(self.pool), 500))
            return statistics.fmean(self._is_right(card.label, card.names) for page in pages for card in page.records)

    def _is_right(self, photo: str, names: list[str]) -> bool:
        return name_key(self.truth[photo]) in map(name_key, names)

    def _jobs(self, photos: list[Path]) -> Jobs:
        (jobs := Jobs()).add_observations(photos)
        return jobs


def halves(photos_of: dict[str, list[Path]], chance: random.Random) -> tuple[list[Path], list[Path]]:
    shuffled = [chance.sample(photos, len(photos)) for photos in photos_of.values()]
    pool = [photo for photos in shuffled for photo in photos[: len(photos) // 2]]
    return chance.sample(pool, len(pool)), [photo for photos in shuffled for photo in photos[len(photos) // 2 :]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--backbone", default=SMALL)
    parser.add_argument("--split", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--known", type=float, default=1, help="The share of the species that the first model knows.")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--step", type=int, default=45, help="Records checked in a round.")
    given = parser.parse_args()

    photos_of: dict[str, list[Path]] = defaultdict(list)
    with (given.data / f"test-{given.split}.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            photos_of[row["species"]].append(given.data / row["filename"])
    truth = {photo.name: species for species, photos in photos_of.items() for photo in photos}
    curves: dict[str, list[list[tuple[float, float]]]] = {"queue": [], "added": []}
    print_hardware()
    with tempfile.TemporaryDirectory() as name, Engine(Settings(), cached=True) as engine:
        (recipe := Path(name, "one-view.toml")).write_text(ONE_VIEW)
        examples = Examples.read([given.data / f"train-{given.split}.csv"])
        whole = train(load_recipe("fungi", recipe, [given.backbone]), examples, Path(name, "whole"))
        for seed in range(given.seeds):
            chance, folder, species = random.Random(seed), Path(name, str(seed)), len(whole.taxa)
            trial = Trial(engine, truth, *halves(photos_of, chance), folder)
            unknown = chance.sample(range(species), round((1 - given.known) * species))
            base = save_bundle(fit(remove_species(whole, unknown), engine).bundle, folder / "base")
            for order, own in curves.items():
                own.append(list(trial.curve(base, order, given.rounds, given.step)))

    def row(at: int) -> Iterator[object]:
        yield at * given.step
        for measure in (0, 1):
            queue, chance = ([curve[at][measure] for curve in own] for own in curves.values())
            leads = [ours - theirs for ours, theirs in zip(queue, chance, strict=True)]
            error = statistics.stdev(leads) / len(leads) ** 0.5 if len(leads) > 1 else float("nan")
            yield from (
                statistics.fmean(queue),
                statistics.fmean(chance),
                f"{statistics.fmean(leads):+.3f} ± {error:.3f}",
            )

    columns = [f"{measure}: {each}" for measure in ("New photos", "Project") for each in ("queue", "random", "lead")]
    print_table(["Checked", *columns], map(row, range(given.rounds + 1)))


if __name__ == "__main__":
    main()
