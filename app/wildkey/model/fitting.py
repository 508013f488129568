"""Fitting a bundle's heads and cut-offs to its references. Training, adding and every edit end here."""

from dataclasses import dataclass, replace
from functools import reduce

import torch
from torch import Tensor

from wildkey.engine.engine import Engine
from wildkey.model.bundle import Bundle
from wildkey.model.calibration import calibration_error
from wildkey.model.ensemble import mix
from wildkey.model.familiarity import Familiarity
from wildkey.model.fit_data import FitData, HeldOut
from wildkey.model.heads.base import FitContext, Head, Trainer
from wildkey.model.heads.checkpoint import Checkpoint
from wildkey.model.heads.names import Names, PhotoEvidence
from wildkey.model.naming import with_name_vectors

_FIGURES_FROM_PLOTS = ("plots", "f1")


@dataclass(frozen=True)
class Validation:
    """The heads' joint answers for observations that they hadn't seen."""

    probabilities: Tensor  # [observations, classes]
    classes: Tensor  # [observations]: the true ones
    class_labels: Tensor  # [classes]
    photos: Tensor  # [observations]: the position of one photo of each

    def figures(self) -> dict[str, float]:
        if not len(self.classes):
            return {}
        best = self.probabilities.topk(min(5, self.probabilities.shape[1]))
        hits = (best.indices == self.classes[:, None]) & (best.values > 0)
        return {
            "observations": len(self.classes),
            "top1": round(float(hits[:, 0].float().mean()), 4),
            "top5": round(float(hits.any(dim=1).float().mean()), 4),
            "ece": round(calibration_error(best.values[:, 0], hits[:, 0]), 4),
        }


@dataclass(frozen=True)
class Fit:
    bundle: Bundle
    validation: Validation | None = None  # None where no head can hold photos out


def fit(bundle: Bundle, engine: Engine, trainer: Trainer | None = None) -> Fit:
    """The bundle with each head fitted and calibrated anew."""
    is_imported = isinstance(bundle.recipe.heads[0], Checkpoint)  # its line for unfamiliar photos was drawn at import
    bundle = with_name_vectors(bundle if is_imported else bundle.with_calibration(familiarity=None), engine)
    if not len(bundle.references):
        return Fit(_with_figures(_without_photos(bundle), {}))
    recipe, data = bundle.recipe, FitData.of(bundle.references, bundle.taxa)
    bundle, held_out = _fit_heads(bundle, data, engine, trainer)
    if recipe.task == "fungi" and not recipe.names_head and not is_imported:
        bundle = bundle.with_calibration(familiarity=Familiarity.to(bundle).floor(recipe.calibration))
    if not held_out:
        return Fit(_with_figures(bundle, {}))

    # The heads are judged together, on the observations that every one of them held out.
    observations = reduce(lambda a, b: a[torch.isin(a, b)], (held.observations.unique() for _, held in held_out))
    heads, logits = [head for head, _ in held_out], [held.at(observations) for _, held in held_out]
    classes, class_labels = data.observation_classes()[observations], data.class_labels
    if names := recipe.names_head:  # every species competes then, so the classes become the labels themselves
        bundle, blended = _fit_blend(bundle, names, heads, logits, classes, data)
        heads, logits, classes, class_labels = [names], [blended], class_labels[classes], torch.arange(len(bundle.taxa))
    if recipe.task == "plants" and recipe.tiling.threshold is None:
        as_tiles = mix(heads, [recipe.calibration.tile_softening * own for own in logits])
        bundle = bundle.with_calibration(threshold=recipe.calibration.fit_threshold(as_tiles, classes))
    photo_of = torch.zeros_like(data.observations).scatter_(0, data.observations, torch.arange(len(data.observations)))
    validation = Validation(mix(heads, logits).softmax(dim=-1), classes, class_labels, photo_of[observations])
    return Fit(_with_figures(bundle, validation.figures()), validation)


def _without_photos(bundle: Bundle) -> Bundle:
    """Only a names head and an imported classifier know anything then."""
    weights = [
        head.usual_weights() if isinstance(head, Names) else own if isinstance(head, Checkpoint) else {}
        for head, own in bundle.heads
    ]
    recipe = bundle.recipe
    if recipe.task == "plants" and recipe.tiling.threshold is None:
        nothing_held_out = torch.empty(0, len(bundle.taxa)), torch.empty(0)
        bundle = bundle.with_calibration(threshold=recipe.calibration.fit_threshold(*nothing_held_out))
    return replace(bundle, weights=weights, index=None)


def _fit_heads(
    bundle: Bundle, data: FitData, engine: Engine, trainer: Trainer | None
) -> tuple[Bundle, list[tuple[Head, HeldOut]]]:
    """Also returns the calibrated logits of each head that held observations out."""
    recipe, constants, classes = bundle.recipe, bundle.recipe.calibration, data.observation_classes()
    sharpening, softening = (
        (constants.fungi_sharpening, 1.0) if recipe.task == "fungi" else (1.0, constants.tile_softening)
    )
    weights, held_out, index = [], [], None
    for head, earlier in bundle.heads:
        own_data = replace(data, embeddings=bundle.references.embeddings[recipe.feature_position(head)])
        fitted = head.fit(own_data, FitContext(engine, bundle.manifest.seed, trainer, earlier, bundle.names))
        own, held, index = dict(fitted.weights), fitted.held_out, fitted.index or index
        if held is not None and fitted.usual_scale is not None:
            scale = constants.fit_scale(held.logits, classes[held.observations], fitted.usual_scale / sharpening)
            own["scale"], held = torch.tensor(scale * sharpening * softening), replace(held, logits=scale * held.logits)
        weights.append(own)
        held_out += [] if held is None else [(head, held)]
    return replace(bundle, weights=weights, index=index), held_out


def _fit_blend(
    bundle: Bundle, names: Names, heads: list[Head], logits: list[Tensor], classes: Tensor, data: FitData
) -> tuple[Bundle, Tensor]:
    """`logits` are each head's for held-out observations, those of the names last. Returns their blend too."""
    photos = PhotoEvidence(torch.stack(logits[:-1]), data.photo_classes.bincount()) if len(heads) > 1 else None
    head_weights = [head.weight for head in heads[:-1]]
    weights = (
        names.fit_blend(logits[-1][:, data.class_labels], photos, head_weights, classes)
        if photos
        else names.usual_weights()
    )
    blended = names.blend(weights, logits[-1], photos, data.class_labels)
    return replace(bundle, weights=[*bundle.weights[:-1], weights]), blended


def _with_figures(bundle: Bundle, figures: dict[str, float]) -> Bundle:
    """A threshold from labelled plots outlives a change, so the figures that came with it do too."""
    from_plots = {name: value for name, value in bundle.manifest.validation.items() if name in _FIGURES_FROM_PLOTS}
    return bundle.with_manifest(validation=figures | from_plots)
