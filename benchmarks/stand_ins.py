"""Bundles to time: each kind of work's recipe, trained on a few generated photos."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import generated_folder, generated_photo, seconds, train
from benchmarks.gpu_targets import WORK
from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.cover.fitting import blank_bundle, fit_cover
from wildkey.cover.points import LabelledPoint
from wildkey.cover.reading import GridReader
from wildkey.engine.engine import Engine
from wildkey.model.recipe import load_recipe
from wildkey.model.saving import save_bundle
from wildkey.photos.photo import Photo
from wildkey_training.examples import Examples

FUNGI_RECIPES = ("default", "fast", "paper")
WILDKEY = (sys.executable, "-c", "from wildkey.cli.main import main; main()")  # it needn't be installed


def command_seconds(*arguments: object) -> float:
    """With no cached embedding. The checks that a machine makes only once stay passed."""
    with tempfile.TemporaryDirectory() as cache:
        if (passed := Settings().cache_dir / "passed-checks").is_dir():
            shutil.copytree(passed, Path(cache, passed.name))
        command, environment = [*WILDKEY, *map(str, arguments)], os.environ | {"WILDKEY_CACHE_DIR": cache}
        return seconds(lambda: subprocess.run(command, env=environment, check=True, capture_output=True))


def random_backbones(work: str, scratch: Path, *, tiny: bool) -> list[str]:
    """As `--backbone` takes them."""
    sources = WORK["fast" if work == "plot" else work].random_backbones(scratch, tiny=tiny)
    return [f"{folder}@{pin.size}" for pin, folder in sources]


def make_bundle(work: str, backbones: list[str] | None, scratch: Path) -> Path:
    """Fungi `fast` always takes its extra views here: its worst case, and the same work as its peer's."""
    folder = scratch / work.replace(" ", "-")
    if work == "cover":
        return _cover_bundle(backbones, folder)
    recipe = load_recipe(*(("fungi", work) if work in FUNGI_RECIPES else ("plants", "default")), backbones)
    changes = {"views": recipe.views.model_copy(update={"sure": 1.0})}
    if work == "91 tiles":
        changes["tiling"] = type(recipe.tiling)(grids=[1, 2, 3, 4, 5, 6])
    if work == "paper":  # how well the networks are trained doesn't change their time
        changes["heads"] = [head.model_copy(update={"max_epochs": 1}) for head in recipe.heads]
    train(recipe.model_copy(update=changes), Examples.read([generated_folder(scratch / "photos", 4)]), folder)
    return folder


def _cover_bundle(backbones: list[str] | None, folder: Path) -> Path:
    blank = blank_bundle(load_recipe("cover", "default", backbones))
    points = [LabelledPoint(6 * at, 4 * at, ("soil", "grass", "moss")[at % 3]) for at in range(100)]
    with Engine(Settings()) as engine:
        grid = GridReader(blank, engine).read(Photo.of(generated_photo(0.3), engine.settings), None, Ticket())
    save_bundle(fit_cover(blank, [grid.describe(points)]), folder, replace=True)
    return folder
