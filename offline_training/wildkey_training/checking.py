"""Checking every fast step on this machine: those of a warm-up, and those of training."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import torch
from pydantic import BaseModel
from torch import Tensor
from torch.nn.functional import normalize

from wildkey.base.errors import InputError, ModelError, PhotoError
from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.engine.backbone import Backbone
from wildkey.engine.decoding import decode_with_pillow, sample_crops
from wildkey.engine.devices import driver_version
from wildkey.engine.embedder import BackboneSource, Embedder
from wildkey.engine.engine import Engine
from wildkey.engine.graphs import graph_training_step, training_precision
from wildkey.engine.hub import DownloadError
from wildkey.engine.networks import load_network
from wildkey.engine.samples import sample_photos, sample_regions
from wildkey.engine.search import try_index, why_no_faiss, why_no_gpu_faiss
from wildkey.engine.steps import StepResult
from wildkey.engine.trials import Comparison, judge, least_cosine, timed
from wildkey.engine.tuning import Runner
from wildkey.engine.weights import BackbonePin, fetch_pinned
from wildkey.model.info import Task
from wildkey.model.recipe import load_recipe
from wildkey.model.storage import WITH_STARTER, bundle_path, open_bundle
from wildkey.photos.finding import FolderScan
from wildkey.photos.photo import Photo
from wildkey.photos.resample import cut
from wildkey_training.indexes import build_index
from wildkey_training.projection_network import Members
from wildkey_training.random_backbones import architecture_of, pin_random_weights

_FINAL_OUTPUTS = ("all steps together", "patch tokens")
_GENERATED_PHOTOS = {"cpu": 2, "cuda": 4}
_MOST_PHOTOS = 16
_LEAST_OVERALL_AGREEMENT = 0.98  # the steps' small differences add up, with that of decoding at a reduced size
_LEAST_PATCH_AGREEMENT = 0.99
# Generated references and training batches.
_REFERENCES, _DIMENSIONS, _SPECIES = 10_000, 128, 100

log = logging.getLogger(__name__)


class Machine(BaseModel):
    device: str
    card: str | None
    memory_gb: float | None
    driver: str | None
    cuda: str | None
    torch: str
    threads: int


class Report(BaseModel):
    passed: bool
    machine: Machine
    random_weights: list[str]
    steps: list[StepResult]


def check_machine(settings: Settings, photo_paths: Sequence[Path]) -> Report:
    """With the backbones of the bundles that `settings` name, on the given photos or else on generated ones."""
    with Engine(settings) as engine, tempfile.TemporaryDirectory() as scratch:
        photos = _read_photos(photo_paths, settings) or sample_photos(_GENERATED_PHOTOS[engine.device.type])
        stand_ins = []
        for pin, folder in _backbone_sources(settings):
            try:
                folder = folder or fetch_pinned(pin)
            except DownloadError:
                architecture = architecture_of(pin)
                stand_ins.append(f"{pin.id} (as {architecture}), which couldn't be downloaded")
                random_pin, folder = pin_random_weights(architecture, pin.size, Path(scratch))
                pin = random_pin.model_copy(update={"id": pin.id})
            _check_backbone(pin, folder, photos, engine)
        _check_index(engine, Path(scratch))
        _check_training(engine)
        steps = engine.steps()
        return Report(
            passed=not any(map(_is_wrong, steps)), machine=_describe(engine), random_weights=stand_ins, steps=steps
        )


def _is_wrong(result: StepResult) -> bool:
    """A step that can't run is only left out. But nothing can stand in for a backbone's final outputs."""
    return result.fault == "disagreed" or (result.fault == "failed" and result.step in _FINAL_OUTPUTS)


def _describe(engine: Engine) -> Machine:
    card = torch.cuda.get_device_properties(engine.device) if engine.device.type == "cuda" else None
    return Machine(
        device=str(engine.device),
        card=f"{card.name}, compute capability {card.major}.{card.minor}" if card else None,
        memory_gb=round(card.total_memory / 1e9, 1) if card else None,
        driver=driver_version(),
        cuda=torch.version.cuda,
        torch=torch.__version__,
        threads=torch.get_num_threads(),
    )


def _read_photos(paths: Sequence[Path], settings: Settings) -> list[Photo]:
    files = [file for path in paths for file in (FolderScan(path).photos if path.is_dir() else [path])]
    if len(files) > _MOST_PHOTOS:
        log.warning("Checking on %d of the %d photos.", _MOST_PHOTOS, len(files))
        files = [files[number * len(files) // _MOST_PHOTOS] for number in range(_MOST_PHOTOS)]
    photos = []
    for file in files:
        try:
            (photo := Photo.of(file, settings)).image(8)  # a damaged photo must not pass for a failed step
            photos.append(photo)
        except PhotoError as error:
            log.warning("Skipped %s", error)
    if paths and not photos:
        raise InputError("Found no photo to check on. Name some, or none to use generated ones.")
    return photos


def _backbone_sources(settings: Settings) -> list[BackboneSource]:
    """Each once, though several bundles may use it."""
    tasks = [task for task in get_args(Task) if task in WITH_STARTER or getattr(settings, task)]
    folders = {task: bundle_path(task, settings) for task in tasks}
    bundles = [open_bundle(folder, task) for task, folder in folders.items() if folder != Path("none")]
    return list(
        {pin.fingerprint: (pin, folder) for bundle in bundles for pin, folder in bundle.backbone_sources}.values()
    )


@torch.inference_mode()
def _check_backbone(pin: BackbonePin, folder: Path, photos: Sequence[Photo], engine: Engine) -> None:
    """Its warm-up, and then a request's whole way beside fp32 on the CPU, with photos that Pillow decodes in full."""
    backbone = engine.warm_backbone(pin, folder, photos)
    embedder = Embedder(engine, [(backbone.pin, folder)])
    plain = Runner(pin, load_network(pin, folder), torch.device("cpu"))

    def plain_way(photo: Photo) -> Tensor:
        return plain.embed(cut(decode_with_pillow(photo, 1), 1, sample_regions(photo), pin.size))

    def fast_way(photo: Photo) -> Tensor:
        with embedder.open([photo], [regions := sample_regions(photo)], Ticket()) as reading:
            return reading.embed({0: range(len(regions))})[0][0]

    def compare() -> Comparison:
        ours = timed(lambda: torch.cat([fast_way(photo) for photo in photos]))
        expected = timed(lambda: torch.cat([plain_way(photo) for photo in photos]))
        return Comparison(least_cosine(ours.output, expected.output), expected.seconds - ours.seconds)

    engine.step_log.record(judge("all steps together", pin.id, compare, _LEAST_OVERALL_AGREEMENT))
    engine.step_log.record(_check_patch_tokens(backbone, plain, photos[0]))


def _check_patch_tokens(backbone: Backbone, plain: Runner, photo: Photo) -> StepResult:
    """Cover reads these in place of an embedding. A crop's whole grid is compared, so their order counts too."""
    crops, name = sample_crops([photo], backbone.pin.size, decode_with_pillow), backbone.pin.id
    try:
        expected = timed(lambda: plain.patch_tokens(crops).flatten(1))
    except ModelError:
        return StepResult(step="patch tokens", backbone=name, on=False, why="this backbone has no grid of patches")

    def compare() -> Comparison:
        ours = timed(lambda: backbone.patch_tokens(crops.to(backbone.device)).flatten(1))
        return Comparison(least_cosine(ours.output, expected.output), expected.seconds - ours.seconds)

    return judge("patch tokens", name, compare, _LEAST_PATCH_AGREEMENT)


def _check_index(engine: Engine, scratch: Path) -> None:
    if why := why_no_faiss():
        engine.step_log.record(StepResult(step="index training", on=False, why=why))
        engine.step_log.record(StepResult(step="index search", on=False, why=why))
        return
    references, path = _generated_features(_REFERENCES)[0].half(), scratch / "index.faiss"
    build_index(references, path, 0, engine)
    place = torch.device("cpu") if why_no_gpu_faiss() else engine.device
    engine.step_log.record(try_index(references, path, place)[1])


def _check_training(engine: Engine) -> None:
    members, batch = sample_training_step(engine.device)
    with training_precision(engine):
        graph_training_step(members, batch, engine)


def sample_training_step(device: torch.device) -> tuple[Members, tuple[Tensor, Tensor]]:
    """The `paper` recipe's networks, and a batch of features [members, rows, dimensions] with its labels."""
    recipe = next(head for head in load_recipe("fungi", "paper").heads if head.kind == "projection")
    randoms = [torch.Generator().manual_seed(member) for member in range(recipe.members)]
    features, labels = (
        part.unflatten(0, (recipe.members, -1)).to(device)
        for part in _generated_features(recipe.members * recipe.batch)
    )
    return Members(recipe, _DIMENSIONS, _SPECIES, randoms).to(device), (features, labels)


def _generated_features(count: int) -> tuple[Tensor, Tensor]:
    """Unit vectors [count, dimensions] that gather by species, and their labels."""
    random = torch.Generator().manual_seed(0)
    labels = torch.randint(_SPECIES, (count,), generator=random)
    centres, noise = (torch.randn(rows, _DIMENSIONS, generator=random) for rows in (_SPECIES, count))
    return normalize(centres[labels] + noise / 2, dim=1), labels
