"""Training a bundle, and adding photos to one."""

from dataclasses import dataclass, replace
from pathlib import Path

from torch import Tensor

from wildkey.base.console import track
from wildkey.base.errors import InputError, NoUsablePhotoError
from wildkey.engine.engine import Engine
from wildkey.engine.text import has_text_side, with_tokenizer
from wildkey.engine.weights import pin_backbone
from wildkey.model.bundle import Bundle, Manifest
from wildkey.model.edits import remove_species, unknowable_species
from wildkey.model.fit_data import FitData
from wildkey.model.fitting import fit
from wildkey.model.heads.base import Weights
from wildkey.model.heads.projection import Projection
from wildkey.model.learning import LabelledPhoto, add_references, embed_photos, with_ground
from wildkey.model.recipe import Recipe, split_backbone
from wildkey.model.references import PhotoNote
from wildkey.tables import unused_name
from wildkey_training.examples import Example, Examples
from wildkey_training.indexes import build_index, worth_indexing
from wildkey_training.projection_training import train_networks
from wildkey_training.report import Findings


@dataclass(frozen=True)
class OfflineTrainer:
    """Does the slow steps of fitting. An index is built in `scratch`, until the bundle is saved."""

    engine: Engine
    scratch: Path
    ray: str | None = None

    def train_projection(self, head: Projection, data: FitData, seed: int) -> tuple[Weights, list[Tensor]]:
        return train_networks(head, data, self.engine, seed)

    def build_index(self, features: Tensor, seed: int) -> Path | None:
        if not worth_indexing(len(features)):
            return None
        build_index(features, path := self.scratch / "index.faiss", seed, self.engine)
        return path


def empty_bundle(recipe: Recipe, seed: int = 0) -> Bundle:
    """A bundle that has pinned its backbones and knows no species yet."""
    pre_logits = any(head.reads_raw_features for head in recipe.heads)
    pinned = {text: pin_backbone(*split_backbone(text), pre_logits=pre_logits) for text in recipe.every_backbone}
    if recipe.names_head or any(head.backbones == [] for head in recipe.heads):
        readers = [text for text, source in pinned.items() if has_text_side(*source)]
        pinned |= {text: (with_tokenizer(*pinned[text]), pinned[text][1]) for text in readers}
        recipe = recipe.with_text_side(readers)
    sources = [pinned[text] for text in recipe.every_backbone]
    pathless: dict[str, str] = {}
    for text, (pin, _) in pinned.items():
        pathless[text] = unused_name(f"{pin.id}@{pin.size}", pathless.values())
    manifest = Manifest(recipe=recipe.with_backbones_called(pathless), seed=seed, backbones=[pin for pin, _ in sources])
    return Bundle(manifest, backbone_folders=[None if pin.revision else folder.resolve() for pin, folder in sources])


def learn(
    bundle: Bundle,
    examples: Examples,
    trainer: OfflineTrainer,
    *,
    thumbnails: bool = False,
    with_whole_checklist: bool = False,
) -> Findings:
    """Embed the examples, add them to the bundle's references and fit again. Training and `add` are both this.

    `with_whole_checklist` lets a names head know every accepted species of the examples' checklist.
    """
    if not bundle.weights and any(head.kind == "checkpoint" for head in bundle.recipe.heads):
        raise InputError("A checkpoint head isn't trained: use `wildkey import`.")
    if bundle.recipe.names_head and with_whole_checklist:
        examples = replace(examples, taxa=examples.taxa.with_accepted_names())
    photos = [LabelledPhoto(item.path, item.label, _note(item), item.mark) for item in examples.items]
    embedded = embed_photos(bundle, photos, trainer.engine, thumbnails=thumbnails, ray=trainer.ray)
    added = add_references(replace(bundle, taxa=examples.taxa), photos, track(embedded, len(photos), "Embedding"))
    problems = examples.problems + added.problems
    if photos and len(added.problems) == len(photos):
        raise NoUsablePhotoError(problems)
    without_photos = unknowable_species(added.bundle)
    problems += [f"{examples.taxa[label].species}: this species has no usable photo." for label in without_photos]
    if len(examples.taxa) - len(without_photos) < 2:
        needed = "at least two species" if bundle.recipe.names_head else "photos of at least two species"
        raise InputError("\n".join([f"A model with this recipe and backbone needs {needed}.", *problems]))
    bundle = with_ground(remove_species(added.bundle, without_photos), trainer.engine)
    return Findings(fit(bundle, trainer.engine, trainer), problems, added.repeated)


def _note(example: Example) -> PhotoNote:
    return PhotoNote(
        digest="",
        observation_id=example.observation_id,
        author=example.author,
        license=example.license,
        source=example.source,
        name=example.name,
        table_id=example.photo_id,
        habitat=example.habitat,
        substrate=example.substrate,
    ).found_at(example.date, example.coordinates)
