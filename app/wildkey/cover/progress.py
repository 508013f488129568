"""How good a cover model is so far, and whether more points would help. All of it comes from held-out points."""

import math

import torch
from pydantic import BaseModel, Field
from torch import Tensor
from torch.nn.functional import one_hot

from wildkey.base.console import counted, some_of
from wildkey.cover.estimate import taught_of
from wildkey.cover.fitting import clicks_set_percentages
from wildkey.cover.intervals import standard_error
from wildkey.cover.points import label_key
from wildkey.model.bundle import Bundle
from wildkey.model.points import CoverRecipe, Taught

_MEAN_OF_SIZE = math.sqrt(2 / math.pi)  # of a normal error, in standard deviations
_LEAST_PHOTOS, _LEAST_RANDOM_POINTS = 3, 200  # with fewer, the estimate of the error is itself too rough
_LITTLE_GAIN, _LITTLE_SHARE = 0.15, 0.05  # in percentage points, and of the error
_MISSED_MISTAKES = 3  # so many may be missing by chance from a label's points: the statistician's rule of three
_FEW_POINTS = 5
_LARGEST_ERROR = 0.5  # a share's standard deviation can't be more


class LabelProgress(BaseModel):
    label: str
    random_points: int
    clicks: int
    error: float = Field(description="By how many percentage points a new photo's cover is expected to be off.")


class CoverProgress(BaseModel):
    labels: list[LabelProgress]
    photos: int
    random_points: int
    clicks: int
    accuracy: float = Field(description="The share of held-out points that the model labels rightly.")
    error: float = Field(description="The largest of the labels' errors, in percentage points.")
    gain: float = Field(description="By how many percentage points twice the random points would lower an error.")
    enough: bool = Field(description="True once more points would add little.")
    advice: str


def progress(bundle: Bundle) -> CoverProgress:
    """Points are held out a photo at a time, or singly while there is one photo."""
    taught = taught_of(bundle)
    number = {label_key(taxon.species): at for at, taxon in enumerate(bundle.taxa)}
    numbers = [number[label_key(label)] for photo in taught.photos for label in photo.labels]
    hits = one_hot(torch.tensor(numbers), len(number))
    is_random = torch.cat([photo.is_random for photo in taught.photos])
    errors, gains = _errors_and_gains(taught, hits, bundle.recipe.cover_recipe)
    gain = round(float(gains.max()), 2)
    counts = (hits[is_random].sum(dim=0).tolist(), hits[~is_random].sum(dim=0).tolist())
    labels = [
        LabelProgress(label=taxon.species, random_points=random, clicks=clicks, error=round(error, 2))
        for taxon, random, clicks, error in zip(bundle.taxa, *counts, errors.tolist(), strict=True)
    ]
    lack = _what_is_lacking(bundle, gain, float(errors.max()))
    advice = lack or f"More random points would add little: twice as many would lower the error by {gain:.2f} points."
    if rare := [each.label for each in labels if each.random_points + each.clicks < _FEW_POINTS]:
        advice += f" These labels have under {_FEW_POINTS} points, so click on more of them: {some_of(rare)}."
    return CoverProgress(
        labels=labels,
        photos=taught.photo_count,
        random_points=taught.random_count,
        clicks=taught.point_count - taught.random_count,
        accuracy=round(float(taught.weights.accuracy), 4),
        error=max(each.error for each in labels),
        gain=gain,
        enough=lack is None,
        advice=advice,
    )


def _errors_and_gains(taught: Taught, hits: Tensor, recipe: CoverRecipe) -> tuple[Tensor, Tensor]:
    """Each label's error [labels] in percentage points, and by how much twice the points would lower it.

    With endless points, the misfit would lie halfway between that of the fitted points and that of left-out ones.
    Twice the points go half of that way.
    """
    weights, points = taught.weights, int(taught.weights.counted.sum())
    fitted = torch.cat([weights.logits(photo.features) for photo in taught.photos])
    inside, outside = (
        (logits.softmax(dim=1) - hits)[weights.counted].square().mean(dim=0)
        for logits in (fitted, weights.left_out_logits)
    )
    doubt = weights.doubt + _MISSED_MISTAKES / points
    later = (weights.doubt - (outside - inside).clamp(min=0) / 4).clamp(min=0) + _MISSED_MISTAKES / points
    now, then = (
        100 * _MEAN_OF_SIZE * standard_error(each, weights.spread, count, recipe).clamp(max=_LARGEST_ERROR)
        for each, count in ((doubt, points), (later, 2 * points))
    )
    return now, now - then


def _what_is_lacking(bundle: Bundle, gain: float, error: float) -> str | None:
    taught = taught_of(bundle)
    photos = len({photo.digest for photo in taught.photos if photo.is_random.any()})
    if clicks_set_percentages(taught.random_count, taught.point_count, bundle.recipe.cover_recipe):
        return "Label random points: clicks alone give only rough percentages."
    if len(bundle.taxa) == 1:
        return "All points have the same label so far. Label more."
    if photos < _LEAST_PHOTOS:
        return (
            f"Label random points on more photos: the model has {counted(photos, 'photo')}, and needs {_LEAST_PHOTOS}."
        )
    if taught.random_count < _LEAST_RANDOM_POINTS:
        return f"Label more random points: the error is a rough guess until there are {_LEAST_RANDOM_POINTS}."
    if gain >= max(_LITTLE_GAIN, _LITTLE_SHARE * error):
        return f"More random points would help: twice as many would lower the error by about {gain:.2f} points."
    return None
