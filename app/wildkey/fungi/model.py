"""Names one fungus from its photos: embed, score, apply the prior, decide."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from wildkey.base.errors import InputError, TooLargeError
from wildkey.base.ticket import Ticket
from wildkey.engine.embedder import Reading
from wildkey.engine.engine import Engine
from wildkey.fungi import wording
from wildkey.fungi.answer import FungiAnswer, Prediction, PriorReport, Verdict
from wildkey.fungi.decision import Decider, Ranking
from wildkey.fungi.evidence import Compared, ReferencePhotos
from wildkey.fungi.options import FungiOptions
from wildkey.fungi.strangers import NameFit, Strangers
from wildkey.model.bundle import Bundle
from wildkey.model.features import read_features
from wildkey.model.heads.base import Scores
from wildkey.model.loaded import LoadedModel
from wildkey.model.parts import Views
from wildkey.model.prior import Circumstances, Prior
from wildkey.photos.photo import Photo
from wildkey.photos.regions import PAPER_VIEWS, View
from wildkey.taxonomy.taxa import Taxon

_MOST_FOR_UNFAMILIAR = 0.2  # the highest probability shown for a photo that may be of no fungus


@dataclass(frozen=True)
class _Sight:
    """What the photos alone say."""

    logits: NDArray[np.float64]  # [species]
    query: Tensor  # [dimensions], on the CPU: the unit mean of the first head's features
    views_used: int
    distinct_photos: float
    names: NameFit | None  # with a names head


class _ViewPlan:
    """The views to open, and the positions among them that each head reads at first, and if unsure."""

    def __init__(self, each_head: Sequence[Views]) -> None:
        self.views: list[View] = list(dict.fromkeys(view for own in each_head for view in own.query + own.if_unsure))
        self.first = [self._positions(own.query) for own in each_head]
        self.if_unsure = [self._positions(view for view in own.if_unsure if view not in own.query) for own in each_head]
        self.sure = min(own.sure for own in each_head) if any(self.if_unsure) else 0.0

    def _positions(self, views: Iterable[View]) -> list[int]:
        return [self.views.index(view) for view in dict.fromkeys(views)]


class FungiModel(LoadedModel):
    task = "fungi"

    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        super().__init__(bundle, engine)
        self._references, self._decider = ReferencePhotos(bundle), Decider(self.taxa)
        self._strangers = Strangers(bundle)
        heads, every_view = self.ensemble.heads, Views(query=list(PAPER_VIEWS))
        self._usual_views = _ViewPlan([bundle.recipe.views_of(head) for head in heads])
        self._all_views = _ViewPlan([head.views or every_view for head in heads])

    def answer(self, photos: Sequence[Photo], options: FungiOptions, ticket: Ticket) -> FungiAnswer:
        """Rank the species for photos of one specimen."""
        self.check_photo_count(len(photos))
        self.allowed(options.species)  # a bad list fails before the photos are embedded
        sight = self._look(photos, self._all_views if options.all_views else self._usual_views, ticket)
        with ticket.stage("answer"):
            return self._answer(sight, options)

    def check_photo_count(self, count: int) -> None:
        if not count:
            raise InputError("Give at least one photo.")
        if count > (limit := self.engine.settings.max_photos):
            raise TooLargeError(f"{count} photos of one specimen are over the limit of {limit}.")

    @torch.inference_mode()
    def _look(self, photos: Sequence[Photo], plan: _ViewPlan, ticket: Ticket) -> _Sight:
        """The specimen is one query, with every view of every photo."""
        with self.embedder.open_views(photos, plan.views, ticket) as reading:
            features = self._features(reading, plan.first)
            scores = self._score(features)
            if plan.sure and scores.logits.softmax(dim=1).max() < plan.sure:
                scores = self._score(features := self._more_features(reading, plan.if_unsure, features))
        logits, constants = scores.logits[0].cpu().numpy().astype(float), self.bundle.recipe.calibration
        distinct_photos = constants.distinct_photos(features[0])
        return _Sight(
            logits=logits * distinct_photos**constants.sharpening_by_photos,
            query=normalize(features[0].mean(dim=(0, 1)), dim=0).cpu(),
            views_used=len(photos) * max(own.shape[1] for own in features),
            distinct_photos=distinct_photos,
            names=NameFit.of(scores),
        )

    def _more_features(
        self, reading: Reading, regions: Sequence[Sequence[int]], so_far: Sequence[Tensor]
    ) -> list[Tensor]:
        """Each head's features so far, followed by those of any more regions that it is given."""
        wanted = {at: (self._feature_sets[at], own) for at, own in enumerate(regions) if own}
        more = dict(zip(wanted, read_features(reading, list(wanted.values())), strict=True))
        return [torch.cat([own, more[at]], dim=1) if at in more else own for at, own in enumerate(so_far)]

    def _score(self, features: Sequence[Tensor]) -> Scores:
        return self.ensemble.score([own.flatten(0, 1)[None] for own in features])

    def _answer(self, sight: _Sight, options: FungiOptions) -> FungiAnswer:
        (allowed, regional), top_k = self.allowed(options.species), options.top_k
        from_photos = Ranking(sight.logits)
        ranking, prior = self._with_prior(from_photos, sight, options, allowed)
        usual_cutoff = max(self.engine.settings.cutoff, self.bundle.manifest.calibration.threshold or 0)
        cutoff = usual_cutoff if options.cutoff is None else options.cutoff
        is_no_fungus = self._strangers.is_no_fungus(sight.names)
        others = [] if is_no_fungus else self._strangers.better_than(from_photos.best, sight.names)
        rivals = [*others, *self._strangers.poisonous_rivals(from_photos.best, sight.names)]
        poisonous_others = list({taxon.species: taxon for taxon in rivals if taxon.known_poisonous}.values())
        rival = next(iter(others), None)
        decision = self._decider.decide(ranking, from_photos, allowed, top_k, cutoff, rival, sight.distinct_photos)

        returned = ranking.first(top_k, allowed)
        compared = self._references.compare(sight.query, returned)
        unfamiliar = is_no_fungus or self._references.is_unfamiliar(sight.query, compared)
        verdict, shown = None if unfamiliar else decision.verdict, ranking.probabilities
        if unfamiliar:
            shown = shown * min(1, _MOST_FOR_UNFAMILIAR / shown[ranking.best])
        predictions = self._predictions(returned, shown, compared, thumbnails=options.thumbnails)
        warning = self._poison_warning(
            verdict,
            [ranking.best, returned[0], from_photos.best],
            decision.poisonous,
            shown,
            others[:1],
            poisonous_others,
        )
        summary = wording.summary(
            verdict, predictions[0], others, unfamiliar=unfamiliar, best_is_excluded=not allowed[ranking.best]
        )
        return FungiAnswer(
            summary=summary + ("" if unfamiliar else wording.prior_remark(prior, self.taxa[ranking.best])),
            poison_warning=warning.text,
            poison_level=warning.level,
            poisonous_candidates=[each.species for each in poisonous_others] + self._names(decision.poisonous),
            unfamiliar=unfamiliar,
            verdict=verdict,
            shortlist=self._names(decision.shortlist),
            predictions=predictions,
            other_species=others,
            prior=prior,
            regional=regional,
            views_used=sight.views_used,
            notice=f"{self._scope}, and the specimen may be none of them. {wording.NO_BASIS_FOR_EATING}",
            model=self.info,
        )

    def _predictions(
        self, labels: list[int], probabilities: NDArray[np.float64], compared: Compared, *, thumbnails: bool
    ) -> list[Prediction]:
        return [
            Prediction(
                **vars(self.taxa[label]),
                probability=round(probability, 6),
                reference_photos=self._references.counts[label],
                evidence=self._references.evidence(compared, label, thumbnails=thumbnails),
            )
            for label, probability in zip(labels, probabilities[labels].tolist(), strict=True)
        ]

    def _with_prior(
        self, from_photos: Ranking, sight: _Sight, options: FungiOptions, allowed: NDArray[np.bool_]
    ) -> tuple[Ranking, PriorReport | None]:
        place = None if options.latitude is None or options.longitude is None else (options.latitude, options.longitude)
        found = Circumstances(options.date, place, options.habitat, options.substrate)
        if found == Circumstances() or (adjustment := self._prior.adjustment(found)) is None:
            return from_photos, None
        ranking = Ranking(sight.logits + adjustment.log_odds)
        return ranking, PriorReport(
            used=adjustment.factors,
            changed_ranking=ranking.first(options.top_k, allowed) != from_photos.first(options.top_k, allowed),
            best_from_photos=self.taxa[from_photos.best].species,
        )

    @cached_property
    def _prior(self) -> Prior:
        references = self.bundle.references
        return Prior(self.bundle.recipe.prior, self.taxa, references.labels.tolist(), references.notes)

    def _poison_warning(
        self,
        verdict: Verdict | None,
        best: list[int],
        poisonous: list[int],
        probabilities: NDArray[np.float64],
        better_name: Sequence[Taxon],
        poisonous_others: Sequence[Taxon],
    ) -> wording.PoisonWarning:
        """`best` holds the first species overall, on the regional list, and by the photos alone."""
        roles = "the best match", "the best match on your list", "the best match by the photos alone"
        matches = [(role, self.taxa[label]) for role, label in zip(roles, best, strict=True)]
        if verdict and verdict.rank == "species":
            matches[:0] = [("the verdict", self.taxa[at]) for at in poisonous if self.taxa[at].species == verdict.name]
        matches += [("a name that fits better", taxon) for taxon in better_name]
        candidates: list[tuple[Taxon, float | None]] = [(taxon, None) for taxon in poisonous_others]
        candidates += [(self.taxa[label], float(probabilities[label])) for label in poisonous]
        return wording.poison_warning(verdict, matches, candidates)

    def _names(self, labels: list[int]) -> list[str]:
        return list(dict.fromkeys(self.taxa[label].species for label in labels))
