"""A plot's percentages, intervals and map, from its patch grid. It takes a moment, and needs no backbone."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from wildkey.base.errors import ModelError, TooLargeError
from wildkey.cover.answer import MOST_LABELS, CoverAnswer, CoverMap, CoverSettings, LabelCover, kind_of
from wildkey.cover.fitting import clicks_set_percentages
from wildkey.cover.grid import PatchGrid
from wildkey.cover.intervals import Share, corrected_share, log_odds_of, map_doubt, standard_error
from wildkey.cover.points import LabelledPoint, label_key
from wildkey.cover.randomness import looks_random
from wildkey.model.bundle import Bundle
from wildkey.model.points import Taught

NOT_RANDOM = "This photo's points don't seem random, so they count as clicks and don't correct its percentages."

_ENOUGH_TO_CONTRADICT = 50
# A label that the model lacks is as likely everywhere, and the photo's own points alone say how likely.
_UNKNOWN_LOG_ODDS, _UNKNOWN_ERROR = -4.0, 1.0
_MEND_PATCHES, _MEND_COLOUR = 2.5, 0.6  # how far, and into how unlike a colour, a click repaints the map
_DECIMALS = 2


def taught_of(bundle: Bundle) -> Taught:
    if bundle.taught is None:
        raise ModelError("This cover model has no labelled points yet.")
    return bundle.taught


def cover_answer(bundle: Bundle, grid: PatchGrid, points: Sequence[LabelledPoint] | None = None) -> CoverAnswer:
    """`points` are the photo's own: the random ones correct its percentages, and the clicks mend its map.

    With None, they are those that the bundle learned from in this photo, if any.
    """
    taught, learned = taught_of(bundle), _learned_in(bundle, grid.digest)
    points, notice = grid.inside(list(learned) if points is None else points), _notice(bundle)
    if unstated := [point for point in points if point.random is None]:
        are_random = _are_random(bundle, grid, unstated)
        points = [replace(point, random=are_random) if point.random is None else point for point in points]
        notice += "" if are_random else f" {NOT_RANDOM}"
    logits = grid.project(taught.weights.weight) + taught.weights.bias
    names, number = _labels(bundle, points)
    random = [point for point in points if point.random]
    at_points = logits[*grid.cells_of(random).T]
    for at, point in enumerate(random):  # the model's view of a point that it has learned would flatter it
        at_points[at] = learned.get(point, at_points[at])
    hits = one_hot(torch.tensor([number[point.label] for point in random], dtype=torch.long), len(names)).float()
    shares, cells = _shares(bundle, logits, at_points, hits, len(learned.keys() & set(random))), logits.argmax(dim=2)
    on_top, under_points = set(cells.unique().tolist()), {number.get(point.label) for point in points}
    total = sum(share.value for share in shares)
    cover = [
        _label_cover(name, share, total, is_on_top=label in on_top, is_labelled=label in under_points)
        for label, (name, share) in enumerate(zip(names, shares, strict=True))
    ]
    _mend(cells, grid, [point for point in points if not point.random], number)
    order = torch.tensor([each.percent for each in cover]).argsort(descending=True, stable=True)
    return CoverAnswer(
        cover=[cover[label] for label in order.tolist()],
        taken=grid.taken,
        width=grid.size[0],
        height=grid.size[1],
        corners=list(grid.frame.corners),
        map=CoverMap.of(order.argsort().to(torch.uint8)[cells].numpy()),
        preview=None,
        settings=CoverSettings(
            tiles=grid.tiles,
            training_photos=taught.photo_count,
            training_points=taught.random_count,
            own_points=len(random),
        ),
        notice=notice,
        model=bundle.info,
    )


def _shares(bundle: Bundle, logits: Tensor, at_points: Tensor, hits: Tensor, learned_count: int) -> list[Share]:
    """Each label's share, from `logits` [rows, columns, labels].

    The photo's own random points have the logits `at_points`, and the true labels `hits` [points, these and more].
    The model has learned `learned_count` of them.
    """
    weights, recipe, probabilities = taught_of(bundle).weights, bundle.recipe.cover_recipe, logits.softmax(dim=2)
    doubts, counted = map_doubt(probabilities, recipe), int(weights.counted.sum())
    errors = standard_error(doubts, weights.spread, counted, recipe)
    if not len(hits):
        shares = [Share(value, value, value) for value in probabilities.mean(dim=(0, 1)).tolist()]
        return list(map(Share.widened_to, shares, errors.tolist()))
    added = (0, hits.shape[1] - logits.shape[2])
    # A few points may all miss what the map gets wrong, and those that the model has learned mustn't count twice.
    from_other_photos = standard_error(doubts, weights.spread, max(1, counted - learned_count), recipe)
    errors, from_other_photos = (pad(each, added, value=_UNKNOWN_ERROR) for each in (errors, from_other_photos))
    least_errors = (from_other_photos**-2 + len(hits) ** 2 / recipe.unseen_mistakes) ** -0.5
    log_odds, at_points = (pad(log_odds_of(each), added, value=_UNKNOWN_LOG_ODDS) for each in (logits, at_points))
    by_label = (log_odds.unbind(2), at_points.T, hits.T, pad(doubts, added).tolist(), errors.tolist())
    return list(map(Share.widened_to, map(corrected_share, *by_label), least_errors.tolist()))


def _learned_in(bundle: Bundle, digest: str) -> dict[LabelledPoint, Tensor]:
    """The bundle's points in a photo, each with its logits [labels] from a fit without it."""
    taught, learned = taught_of(bundle), dict[LabelledPoint, Tensor]()
    parts = taught.weights.left_out_logits.split_with_sizes([len(photo.labels) for photo in taught.photos])
    for photo, logits in zip(taught.photos, parts, strict=True):
        if photo.digest == digest:
            facts = zip(photo.positions.tolist(), photo.labels, photo.is_random.tolist(), logits, strict=True)
            learned |= {LabelledPoint(x, y, label, is_random): own for (x, y), label, is_random, own in facts}
    return learned


def _are_random(bundle: Bundle, grid: PatchGrid, points: Sequence[LabelledPoint]) -> bool:
    """For points of no stated kind. A few that contradict the map are likelier to be clicks on its mistakes."""
    weights, keys = taught_of(bundle).weights, [label_key(taxon.species) for taxon in bundle.taxa]
    features = (grid.describe(points).features, grid.features_around(points))
    at_points, around = (weights.logits(each).softmax(dim=1) for each in features)
    hits = torch.tensor([[label_key(point.label) == key for key in keys] for point in points]).float()
    return looks_random(at_points, around) and (len(points) >= _ENOUGH_TO_CONTRADICT or looks_random(hits, around))


def _labels(bundle: Bundle, points: Sequence[LabelledPoint]) -> tuple[list[str], dict[str, int]]:
    """The model's labels, then those that only random points have, and the position of each label as it is spelled."""
    names = {label_key(taxon.species): taxon.species for taxon in bundle.taxa}
    for label in dict.fromkeys(point.label for point in points if point.random):
        names.setdefault(label_key(label), label)
    if len(names) > MOST_LABELS:
        raise TooLargeError(f"The model and the photo's points have more than {MOST_LABELS} labels between them.")
    position = {key: at for at, key in enumerate(names)}
    spellings = {point.label for point in points}
    return list(names.values()), {each: position[key] for each in spellings if (key := label_key(each)) in position}


def _mend(cells: Tensor, grid: PatchGrid, clicks: Sequence[LabelledPoint], number: dict[str, int]) -> None:
    """Where the map [rows, columns] is still wrong under a click, repaint the cells around it that look the same."""
    reach = round(_MEND_PATCHES * grid.recipe.cells_per_patch)
    for click, (row, column) in zip(clicks, grid.cells_of(clicks).tolist(), strict=True):
        if click.label in number and (wrong := int(cells[row, column])) != number[click.label]:
            rows = torch.arange(max(0, row - reach), min(len(cells), row + reach + 1))[:, None]
            columns = torch.arange(max(0, column - reach), min(cells.shape[1], column + reach + 1))
            apart = ((rows - row) ** 2 + (columns - column) ** 2) / reach**2
            unlike = (grid.colours[rows, columns] - grid.colours[row, column]).square().sum(dim=2) / _MEND_COLOUR**2
            around = cells[rows, columns]
            cells[rows, columns] = around.masked_fill((apart + unlike <= 1) & (around == wrong), number[click.label])


def _label_cover(label: str, share: Share, total: float, *, is_on_top: bool, is_labelled: bool) -> LabelCover:
    """Each share is corrected by itself, so their `total` may be a little off 1.

    A label that a person saw under a point is surely there. Any other that is nowhere on top may well be absent.
    """
    value, least = share.value / total, 10.0**-_DECIMALS if is_labelled else 0.0
    figures = (value, min(share.low, value) if is_on_top or is_labelled else 0.0, max(share.high, value))
    percent, low, high = (max(least, round(100 * figure, _DECIMALS)) for figure in figures)
    return LabelCover(label=label, percent=percent, low=low, high=high, kind=kind_of(label))


def _notice(bundle: Bundle) -> str:
    taught = taught_of(bundle)
    notice = (
        f"This model knows {len(bundle.taxa):,} labels, and counts anything else as one of them. "
        "Its intervals hold for photos like those that it learned from. Only the top layer is seen."
    )
    if clicks_set_percentages(taught.random_count, taught.point_count, bundle.recipe.cover_recipe):
        return f"{notice} It learned from clicks, so its percentages are rough: label random points to settle them."
    return notice
