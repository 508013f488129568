"""Bringing a bundle's name vectors up to date with its species."""

from bisect import bisect_right
from dataclasses import replace
from functools import cache, partial

import torch
from torch import Tensor

from wildkey.base.console import track
from wildkey.base.errors import ModelError
from wildkey.engine.engine import Engine
from wildkey.engine.text import NameEncoder
from wildkey.model.bundle import Bundle
from wildkey.model.name_vectors import NameVectors
from wildkey.model.storage import open_bundle, starter_path
from wildkey.taxonomy.common_fungi import common_fungi_checklist
from wildkey.taxonomy.taxa import Taxa, Taxon


def with_name_vectors(bundle: Bundle, engine: Engine) -> Bundle:
    """Only names that neither the bundle, the starter nor the cache holds go through the text tower."""
    head = bundle.recipe.names_head
    if head is None:
        return bundle
    is_fungi = bundle.recipe.task == "fungi"
    general = _general_list() if is_fungi else Taxa()
    places = [_places(taxon, general) for taxon in bundle.taxa]
    known = {place for own in places for place in own}
    compared = range(min(head.general_names, len(general)))
    lacking = [place for place in compared if place not in known and not _places(general[place], bundle.taxa)]
    kinds = [Taxon(species=kind, is_taxon=False, kingdom="Fungi") for kind in head.any_fungus if is_fungi]
    kinds += [Taxon(species=kind, is_taxon=False) for kind in head.not_fungi if is_fungi]
    others = [general[place] for place in lacking] + kinds
    # The bundle's species are ranked among themselves, so that none on a short checklist counts as rare.
    own_places = [min(own, default=len(general)) for own in places]
    ranks = [*map(partial(bisect_right, sorted(own_places)), own_places), *(place + 1 for place in lacking)]
    ranks += [1] * len(kinds)
    names = [taxon.species for taxon in (*bundle.taxa, *others)]
    vectors, typical = _by_name(bundle.names), bundle.names.typical_photo if bundle.names else None
    if (not vectors.keys() >= set(names) or (head.hub_penalty and typical is None)) and (
        starter := _starter_for(bundle)
    ):
        vectors = _by_name(starter.names) | vectors
        typical = _typical_photo(starter) if head.hub_penalty and typical is None else typical
    if missing := [name for name in dict.fromkeys(names) if name not in vectors]:
        encoder = NameEncoder(engine, *bundle.backbone_sources[_text_backbone(bundle)])
        vectors |= track(encoder.encode(missing), len(missing), "Reading names")
    stacked = torch.stack([vectors[name] for name in names])
    return replace(bundle, names=NameVectors(names, stacked, torch.tensor(ranks), others, typical))


@cache
def _general_list() -> Taxa:
    return Taxa(checklist=common_fungi_checklist()).with_accepted_names().with_known_poisons()


def _places(taxon: Taxon, among: Taxa) -> list[int]:
    """Where a species stands among other taxa, under any of its names. A variety counts as its species."""
    names = [" ".join(name.split()[:2]) for name in (taxon.species, *taxon.aliases)]
    return [place for name in names for place in among.find(Taxon.named(name))]


def _text_backbone(bundle: Bundle) -> int:
    assert bundle.recipe.names_head is not None
    return bundle.recipe.features_of(bundle.recipe.names_head).backbones[0]


def _starter_for(bundle: Bundle) -> Bundle | None:
    """The starter, if it reads names with the same model."""
    try:
        starter = open_bundle(starter_path(bundle.recipe.task))
    except ModelError:  # an install may leave the starters out
        return None
    if starter.names is None:
        return None
    theirs, ours = (each.manifest.backbones[_text_backbone(each)] for each in (starter, bundle))
    return starter if theirs.files == ours.files else None


def _by_name(names: NameVectors | None) -> dict[str, Tensor]:
    return dict(zip(names.names, names.vectors, strict=True)) if names else {}


def _typical_photo(starter: Bundle) -> Tensor:
    assert starter.recipe.names_head is not None
    return (
        starter.references.embeddings[starter.recipe.feature_position(starter.recipe.names_head)]
        .means.float()
        .mean(dim=0)
    )
