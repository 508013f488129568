"""Fitting a cover bundle to labelled points. It takes a moment, and needs neither photos nor a backbone."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from wildkey.base.errors import InputError, TooLargeError
from wildkey.cover.answer import MOST_LABELS
from wildkey.cover.grid import COLOURS
from wildkey.cover.intervals import photo_spread
from wildkey.cover.points import label_key
from wildkey.cover.regression import fit_coefficients, fit_scores, logits_of, terms_of
from wildkey.engine.weights import pin_backbone
from wildkey.model.bundle import Bundle, Manifest
from wildkey.model.files import HASH_DIGITS_IN_NAME
from wildkey.model.points import CoverRecipe, CoverWeights, PhotoPoints, Taught
from wildkey.model.recipe import Recipe, split_backbone
from wildkey.taxonomy.taxa import Taxa, Taxon

MOST_POINTS = 200_000

_FOLDS = 5
_MOST_COEFFICIENT_INPUTS = 2_000_000  # points times labels; more would only slow the fit of so few numbers
_SHARE_STEPS = 100


def blank_bundle(recipe: Recipe) -> Bundle:
    """A cover bundle that has pinned its backbone, and has no points yet."""
    pin, folder = pin_backbone(*split_backbone(recipe.backbones[0]))
    pathless = recipe.with_backbones_called({recipe.backbones[0]: f"{pin.id}@{pin.size}"})
    return Bundle(
        Manifest(recipe=pathless, backbones=[pin]), backbone_folders=[None if pin.revision else folder.resolve()]
    )


def fit_cover(bundle: Bundle, photos: Sequence[PhotoPoints]) -> Bundle:
    """The bundle, fitted to its earlier points and to these, which replace any that it had in the same photos.

    Until it is saved, its version names what it has learned.
    """
    replaced = {photo.digest for photo in photos}
    earlier = [photo for photo in bundle.taught.photos if photo.digest not in replaced] if bundle.taught else []
    photos = [photo for photo in (*earlier, *photos) if photo.labels]
    names, labels = _numbered([label for photo in photos for label in photo.labels])
    weights = _fit(photos, labels, len(names), bundle.recipe.cover_recipe)
    photos = [replace(each, unlabelled=each.unlabelled[:0]) if each.is_random.all() else each for each in photos]
    content = repr(names).encode() + weights.weight.numpy().tobytes() + weights.bias.numpy().tobytes()
    return replace(
        bundle.with_manifest(validation={"accuracy": round(float(weights.accuracy), 4)}),
        taxa=Taxa(Taxon.named(name).model_copy(update={"species": name}) for name in names),
        taught=Taught(photos, weights),
        version=hashlib.sha256(content).hexdigest()[:HASH_DIGITS_IN_NAME],
    )


def clicks_set_percentages(random_count: int, point_count: int, recipe: CoverRecipe) -> bool:
    """Whether the random points are too few to do it alone."""
    return random_count < min(point_count, recipe.least_random_points)


def check_size(labels: Sequence[str]) -> None:
    """Refuse points, given by their labels, that are too few or too many to learn from."""
    if not labels:
        raise InputError("There is no labelled point to learn from.")
    if len(labels) > MOST_POINTS:
        raise TooLargeError(f"A cover model learns from at most {MOST_POINTS:,} points, but there are {len(labels):,}.")
    if (count := len(set(map(label_key, set(labels))))) > MOST_LABELS:
        raise TooLargeError(f"A cover model can have {MOST_LABELS} labels, but the points have {count:,}.")


def _numbered(labels: Sequence[str]) -> tuple[list[str], Tensor]:
    """The distinct labels in alphabetical order, each as it is mostly spelled, and each point's number [points]."""
    check_size(labels)
    key_of = {label: label_key(label) for label, _ in Counter(labels).most_common()}
    spelling = {key: label for label, key in reversed(key_of.items())}
    number = {key: at for at, key in enumerate(sorted(spelling))}
    return [spelling[key] for key in number], torch.tensor([number[key_of[label]] for label in labels])


def _fit(photos: Sequence[PhotoPoints], labels: Tensor, label_count: int, recipe: CoverRecipe) -> CoverWeights:
    """Every point teaches what its label looks like. Only the random ones teach how common it is."""
    features = torch.cat([photo.features for photo in photos]).float()
    is_random = torch.cat([photo.is_random for photo in photos])
    number = {digest: at for at, digest in enumerate(sorted({photo.digest for photo in photos}))}
    photo_of = torch.tensor([number[photo.digest] for photo in photos for _ in photo.labels])
    scores = fit_scores(features[:, :-COLOURS], labels, label_count, photo_of % _FOLDS, recipe.ridge)

    from_clicks = clicks_set_percentages(int(is_random.sum()), len(labels), recipe)
    counted = torch.ones_like(is_random) if from_clicks else is_random
    terms = terms_of(scores.without_point, features[:, -COLOURS:])
    chosen = _at_most(counted.nonzero()[:, 0], _MOST_COEFFICIENT_INPUTS // label_count)
    coefficients = fit_coefficients(terms[chosen], labels[chosen], recipe)
    slopes, colours, intercepts = coefficients[:, 0], coefficients[:, 1:-1], coefficients[:, -1]
    weight, bias = torch.cat([scores.weight * slopes, colours.T]), scores.bias * slopes + intercepts

    held_out = logits_of(terms_of(scores.without_fold, features[:, -COLOURS:]), coefficients)[counted].softmax(dim=1)
    hits = one_hot(labels[counted], label_count).float()
    spread = photo_spread(held_out, hits, photo_of[counted], recipe.usual_spread)
    doubt = (held_out * (1 - held_out) + (hits - held_out).square()).mean(dim=0) / 2  # as stated, and as found
    shift = torch.zeros(label_count)
    if from_clicks:
        everywhere = torch.cat([photo.unlabelled for photo in photos]).float() @ weight + bias
        shift = _shift_to_true_shares(everywhere, hits.mean(dim=0))
        probabilities = (everywhere + shift).softmax(dim=1)
        doubt = (probabilities * (1 - probabilities)).mean(dim=0)
        spread = spread.hypot(torch.tensor(recipe.clicks_spread))
    accuracy = (held_out.argmax(dim=1) == labels[counted]).float().mean()
    return CoverWeights(weight, bias + shift, logits_of(terms, coefficients) + shift, counted, spread, doubt, accuracy)


def _at_most(points: Tensor, count: int) -> Tensor:
    return points[torch.randperm(len(points), generator=torch.Generator().manual_seed(0))[:count]]


def _shift_to_true_shares(logits: Tensor, clicked_shares: Tensor) -> Tensor:
    """What to add to each label's logit, for a model that learned the shares [labels] among clicks.

    The true shares are those that best explain the `logits` [places, labels] of unlabelled places, by
    expectation-maximisation (Saerens, Latinne and Decaestecker's correction of priors).
    """
    shift = torch.zeros_like(clicked_shares)
    for _ in range(_SHARE_STEPS):
        counts = (logits + shift).softmax(dim=1).sum(dim=0) + 1  # each label was seen at least once
        shift = (counts / counts.sum() / clicked_shares).log()
    return shift
