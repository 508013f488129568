"""Calibrating an imported fungi classifier, which comes with no photos, on the starter's thumbnails."""

import logging
from dataclasses import replace

import torch
from torch import Tensor

from wildkey.base.console import track
from wildkey.base.errors import ModelError
from wildkey.base.ticket import Ticket
from wildkey.engine.embedder import Embedder
from wildkey.engine.engine import Engine
from wildkey.model.bundle import Bundle
from wildkey.model.ensemble import Ensemble
from wildkey.model.familiarity import Familiarity
from wildkey.model.features import read_features
from wildkey.model.heads.checkpoint import SAMPLE_PHOTOS
from wildkey.model.storage import open_bundle, starter_path
from wildkey.photos.photo import Photo

_MOST_PHOTOS, _FEWEST_OF_ITS_SPECIES = 120, 8
_MOST_AHEAD_OF_TRUTH = 0.25  # the mean share of species that beat the true one. By chance it is a half
_STRANGERS_KEPT_OUT = 0.9
_HIGHEST_CUTOFF = 0.99

log = logging.getLogger(__name__)


def tried_on_sample_photos(bundle: Bundle, engine: Engine) -> Bundle:
    """The bundle with a temperature, a verdict's least probability, and photos to tell unfamiliar ones by.

    The sample can speak only for a classifier that knows some of its species and recognises them.
    """
    thumbnails, labels, sample_species = _sample(bundle)
    is_known = labels >= 0
    if int(is_known.sum()) < _FEWEST_OF_ITS_SPECIES:
        log.warning("Wildkey has too few photos of this classifier's species to check how sure it should be.")
        return bundle
    features = _embed(bundle, thumbnails, engine)
    logits = Ensemble(bundle, engine).score([features]).logits.cpu().clone()
    known, truth = logits[is_known], labels[is_known]
    ahead = (known > known.gather(1, truth[:, None])).sum(dim=1)
    if ahead.float().mean() > _MOST_AHEAD_OF_TRUTH * (len(bundle.taxa) - 1):
        log.warning(
            f"This classifier names only {int((ahead == 0).sum())} of Wildkey's {len(truth)} photos of its own "
            "species, which is little better than chance. Is the class list in the order of its outputs?"
        )
        return bundle
    constants, (weights,) = bundle.recipe.calibration, bundle.weights
    softening = min(1.0, constants.fit_scale(known, truth, 1.0))  # never surer: it may have learned from these photos
    logits[is_known, truth] = -torch.inf  # each photo now stands in for a species that it lacks
    cutoff = (softening * logits).softmax(dim=1).amax(dim=1).quantile(_STRANGERS_KEPT_OUT)
    photos = features[:, 0].half().cpu()
    weights = {**weights, "scale": weights["scale"] * softening, SAMPLE_PHOTOS: photos}
    return replace(bundle, weights=[weights]).with_calibration(
        threshold=round(min(float(cutoff), _HIGHEST_CUTOFF), 3),
        familiarity=Familiarity(photos, sample_species).floor(constants),
    )


def _sample(bundle: Bundle) -> tuple[list[bytes], Tensor, Tensor]:
    """Thumbnails, those of the bundle's species first, with their labels in it or -1, and those in the starter."""
    try:
        starter = open_bundle(starter_path("fungi"))
    except ModelError:  # an install may leave the starters out
        return [], torch.empty(0), torch.empty(0)
    own_labels, notes = starter.references.labels, starter.references.notes
    label_of = {own: next(iter(bundle.taxa.find(starter.taxa[own])), -1) for own in own_labels.unique().tolist()}
    labels = [label_of[own] for own in own_labels.tolist()]
    chosen = sorted(range(len(notes)), key=lambda at: (labels[at] < 0, notes[at].digest))[:_MOST_PHOTOS]
    return [starter.thumbnails[notes[at].digest] for at in chosen], torch.tensor(labels)[chosen], own_labels[chosen]


def _embed(bundle: Bundle, thumbnails: list[bytes], engine: Engine) -> Tensor:
    """[photos, 1, dimensions]."""
    embedder, features = Embedder(engine, bundle.backbone_sources), []
    for thumbnail in track(thumbnails, len(thumbnails), "Trying it"):
        with embedder.open_views([Photo.of(thumbnail, engine.settings)], ["original"], Ticket()) as reading:
            features += read_features(reading, [(bundle.recipe.feature_sets[0], [0])])
    return torch.cat(features)
