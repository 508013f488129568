"""How good a cover model is so far, and whether more points would help. All of it comes from held-out points."""

import math
from collections import Counter

from pydantic import BaseModel, Field
from torch import Tensor

from wildkey.base.console import counted, some_of
from wildkey.cover.estimate import taught_of
from wildkey.cover.fitting import clicks_set_percentages
from wildkey.cover.intervals import shift_scale
from wildkey.cover.points import label_key
from wildkey.model.bundle import Bundle

_MEAN_OF_SIZE = math.sqrt(2 / math.pi)  # of a normal error, in standard deviations
_LEAST_PHOTOS, _LEAST_RANDOM_POINTS = 3, 200  # with fewer, the estimate of the error is itself too rough
_LITTLE_GAIN = 0.15  # in percentage points
_FEW_POINTS = 5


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
    taught, weights = taught_of(bundle), taught_of(bundle).weights

    def errors_with(information: Tensor) -> Tensor:
        return 100 * _MEAN_OF_SIZE * weights.doubt * shift_scale(information, weights.spread)

    errors = errors_with(weights.information)
    gain = round(float((errors - errors_with(2 * weights.information)).max()), 2)
    spellings = Counter(
        point for photo in taught.photos for point in zip(photo.labels, photo.is_random.tolist(), strict=True)
    )
    counts: Counter[tuple[str, bool]] = Counter()
    for (label, is_random), count in spellings.items():
        counts[label_key(label), is_random] += count
    labels = [
        LabelProgress(
            label=taxon.species,
            random_points=counts[label_key(taxon.species), True],
            clicks=counts[label_key(taxon.species), False],
            error=round(error, 2),
        )
        for taxon, error in zip(bundle.taxa, errors.tolist(), strict=True)
    ]
    lack = _what_is_lacking(bundle, gain)
    advice = lack or f"More random points would add little: twice as many would lower the error by {gain:.1f} points."
    if rare := [each.label for each in labels if each.random_points + each.clicks < _FEW_POINTS]:
        advice += f" These labels have under {_FEW_POINTS} points, so click on more of them: {some_of(rare)}."
    return CoverProgress(
        labels=labels,
        photos=len(taught.photos),
        random_points=taught.random_count,
        clicks=taught.point_count - taught.random_count,
        accuracy=round(float(weights.accuracy), 4),
        error=max(each.error for each in labels),
        gain=gain,
        enough=lack is None,
        advice=advice,
    )


def _what_is_lacking(bundle: Bundle, gain: float) -> str | None:
    taught = taught_of(bundle)
    photos = sum(bool(photo.is_random.any()) for photo in taught.photos)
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
    if gain >= _LITTLE_GAIN:
        return f"More random points would help: twice as many would lower the error by about {gain:.1f} points."
    return None
