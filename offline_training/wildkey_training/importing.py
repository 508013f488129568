"""Turning a pretrained classifier and its class list into a bundle, with no training."""

import argparse
import json
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from wildkey.base.errors import InputError
from wildkey.engine.engine import Engine
from wildkey.engine.hub import download
from wildkey.engine.networks import load_network
from wildkey.engine.weights import fetch_pinned
from wildkey.model.bundle import Bundle
from wildkey.model.heads.checkpoint import Checkpoint
from wildkey.model.info import Task
from wildkey.model.learning import embed_ground
from wildkey.model.recipe import load_recipe, split_backbone
from wildkey.tables import AS_IT_IS, TableOptions
from wildkey_training.class_lists import read_classes
from wildkey_training.training import empty_bundle

PLANTCLEF_HUB = "PlantNet/vit_base_patch14_reg4_dinov2_lvd142m.pc24_all"

_PLANTCLEF_ARCHITECTURE = "vit_base_patch14_reg4_dinov2"
_PLANTCLEF_CREDIT = "The classifier and its species list are the PlantCLEF 2024 organisers' (Pl@ntNet)."
_CLASSES, _NAMES = "class_mapping.txt", "species_id_to_name.txt"


@dataclass(frozen=True)
class Classifier:
    source: str  # a hub id, a model's folder or a timm checkpoint file, with an optional @size
    task: Task
    classes: Path | None = None
    names: Path | None = None
    architecture: str | None = None  # for a checkpoint file
    recipe: str = "imported"
    tables: TableOptions = AS_IT_IS
    credit: str | None = None


def plantclef(given: Classifier, files: Path | None) -> Classifier:
    """The organisers' model: from the hub, or from `files` as unpacked from Zenodo."""
    if files is None:
        source, nearby = PLANTCLEF_HUB, [download(PLANTCLEF_HUB, None, [_CLASSES, _NAMES, "config.json"])]
    else:
        checkpoints = [files] if files.is_file() else sorted(files.rglob("model_best.pth.tar"))
        # Zenodo has two models. The one that was trained throughout is the better.
        checkpoints.sort(key=lambda path: "then_all" not in path.parent.name)
        model = files / "config.json" if (files / "config.json").is_file() else next(iter(checkpoints), None)
        if model is None:
            raise InputError(f"{files}: found no model_best.pth.tar there.")
        source, nearby = (
            str(files if model.name == "config.json" else model),
            list(model.absolute().parents[:3]),
        )

    def beside(name: str) -> Path | None:
        return next((folder / name for folder in nearby if (folder / name).is_file()), None)

    classes, names = given.classes or beside(_CLASSES), given.names or beside(_NAMES)
    return replace(
        given,
        source=source,
        task="plants",
        classes=classes,
        names=names,
        credit=_PLANTCLEF_CREDIT,
        architecture=given.architecture or _PLANTCLEF_ARCHITECTURE,
    )


def import_classifier(classifier: Classifier, scratch: Path) -> Bundle:
    source, size = split_backbone(classifier.source)
    if Path(source).is_file():
        source = str(_convert_checkpoint(Path(source), classifier.architecture, scratch))
    recipe = load_recipe(classifier.task, classifier.recipe, [f"{source}@{size}" if size else source])
    if not isinstance(head := recipe.heads[0], Checkpoint):
        raise InputError(f"Recipe {classifier.recipe} trains a head. To import, extend `imported`.")
    bundle = empty_bundle(recipe)
    pin, folder = bundle.backbone_sources[0]
    folder = folder or fetch_pinned(pin)
    layer = load_network(pin, folder).classifier
    if not isinstance(layer, nn.Linear | nn.Conv2d):
        raise InputError(
            f"{classifier.source} has no linear classifier to import. Use it with `wildkey train --backbone`."
        )
    weight = layer.weight.flatten(1)
    taxa = read_classes(classifier.classes, classifier.names, folder / "config.json", classifier.tables)
    if len(taxa) != len(weight):
        raise InputError(f"The class list has {len(taxa):,} entries, but the model has {len(weight):,} outputs.")
    bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias
    credited = bundle.with_manifest(credits=[classifier.credit] if classifier.credit else [])
    return replace(credited, taxa=taxa, weights=[head.imported(weight, bias)])


def tried_on_ground(bundle: Bundle, engine: Engine) -> Bundle:
    """A plants classifier with few species names one for every tile, so it learns to answer "none of these"."""
    ((head, weights),) = bundle.heads
    if not isinstance(head, Checkpoint) or len(bundle.taxa) >= head.few_species:
        return bundle
    ground = embed_ground(bundle, bundle.recipe.features_of(head), engine)
    return replace(bundle, weights=[head.with_floor(weights, ground)])


def _convert_checkpoint(path: Path, architecture: str | None, scratch: Path) -> Path:
    """A timm checkpoint as a model folder of safetensors."""
    import timm

    weights, stated = _read_checkpoint(path)
    architecture = architecture or stated
    if not architecture or not timm.is_model(architecture):
        raise InputError(f"{path}: name its timm architecture with --architecture.")
    preprocessing = timm.get_pretrained_cfg(architecture).to_dict(remove_source=True)
    preprocessing.pop("license", None)  # that of timm's weights, not of these
    layer = f"{preprocessing['classifier']}.weight"
    if layer not in weights:
        raise InputError(f"{path} has no {layer}, so it isn't a {architecture} classifier.")
    preprocessing["num_classes"] = len(weights[layer])
    config = {
        "architecture": architecture.partition(".")[0],
        "num_classes": len(weights[layer]),
        "pretrained_cfg": preprocessing,
    }
    folder = scratch / config["architecture"]
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config), "utf-8")
    save_file({name: tensor.contiguous().clone() for name, tensor in weights.items()}, folder / "model.safetensors")
    return folder


def _read_checkpoint(path: Path) -> tuple[dict[str, Tensor], str | None]:
    """The weights, averaged ones first, and the architecture if the file names it. No pickled code runs."""
    try:
        with torch.serialization.safe_globals([argparse.Namespace]):
            saved: Any = (
                load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
            )
        weights = next(
            (saved[key] for key in ("state_dict_ema", "model_ema", "state_dict", "model") if saved.get(key)),
            saved,
        )
        tensors = {name.removeprefix("module."): value for name, value in weights.items() if isinstance(value, Tensor)}
    except pickle.UnpicklingError:
        raise InputError(f"{path} is damaged or holds pickled code, which Wildkey won't run.") from None
    except Exception as error:
        raise InputError(f"{path} isn't a readable checkpoint ({type(error).__name__}).") from None
    return tensors, saved.get("arch")
