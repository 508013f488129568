"""Comparing two visits to a plot, species by species."""

import math
from collections.abc import Sequence
from functools import cached_property

from wildkey.cover.answer import CoverAnswer
from wildkey.photos.regions import Region
from wildkey.plots.answer import PlotAnswer
from wildkey.plots.change import ListChange, compare_visits
from wildkey.records.change.cover_rule import judge_cover
from wildkey.records.change.methods import conflict
from wildkey.records.change.pooling import PooledVisit
from wildkey.records.change.report import ChangeKind, Comparison, SpeciesChange
from wildkey.taxonomy.taxa import TaxonKey

_ORDER: list[ChangeKind] = ["gained", "lost", "increased", "decreased", "unchanged"]
_SURVEY_AGAIN = "Survey both photos with one model and the same settings, or have a person check both lists."
_MEASURE_AGAIN = "Measure both photos with one cover model."
_CLEARLY_FRAMED = 0.8  # of its photo: a smaller frame leaves out much that another, whole photo would count


class VisitPair:
    """Lists are compared if both visits have one, and so are a cover model's answers."""

    def __init__(self, before: PooledVisit, after: PooledVisit) -> None:
        self._before, self._after = before, after
        self._has_lists, self._has_covers = bool(before.lists and after.lists), bool(before.covers and after.covers)
        self._cover_conflict = _obstacle(before.covers, after.covers) if self._has_covers else None

    def comparison(self) -> Comparison:
        refusal = self._refusal()
        species = [] if refusal else [self._change(key) for key in self._keys()] + self._near_misses()
        species.sort(key=lambda each: (not each.is_real, _ORDER.index(each.change), each.species))
        return Comparison(
            before=self._before.summary,
            after=self._after.summary,
            refusal=refusal,
            note=None if refusal else self._note(),
            changed=None if refusal else any(each.is_real for each in species),
            species=species,
        )

    def _refusal(self) -> str | None:
        before, after = self._before, self._after
        if self._has_lists:
            is_unchecked = not (before.is_checked or after.is_checked)
            cause = _obstacle(before.answers, after.answers) if is_unchecked else None
            return cause and f"The unchecked lists {cause}. {_SURVEY_AGAIN}"
        if self._has_covers:
            return self._cover_conflict and f"The covers {self._cover_conflict}. {_MEASURE_AGAIN}"
        return "One visit has only a species list, and the other only cover. Answer both photos in the same way."

    def _note(self) -> str | None:
        return " ".join(filter(None, (self._note_on_lists(), self._note_on_cover()))) or None

    def _note_on_lists(self) -> str | None:
        if not self._has_lists or self._before.is_checked == self._after.is_checked or self._can_compare_scores:
            return None
        return (
            "No gain or loss could be confirmed: only one list is checked, and the two weren't made by one model "
            f"in the same way. {_SURVEY_AGAIN}"
        )

    def _note_on_cover(self) -> str | None:
        if self._cover_conflict:
            return f"Cover wasn't compared: the covers {self._cover_conflict}. {_MEASURE_AGAIN}"
        if bool(self._before.covers) != bool(self._after.covers):
            return f"Cover wasn't compared: a model has measured only one of the visits. {_MEASURE_AGAIN}"
        return None

    @property
    def _with_cover_labels(self) -> bool:
        return self._has_covers and not self._cover_conflict

    def _keys(self) -> list[TaxonKey]:
        found = (
            key
            for visit in (self._before, self._after)
            for key, entries in visit.entries.items()
            for entry in entries
            if (self._has_lists and entry.in_list and (entry.taxon.is_taxon or entry.abundance))
            or (self._with_cover_labels and entry.abundance)
        )
        return list(dict.fromkeys(found))

    def _change(self, key: TaxonKey) -> SpeciesChange:
        visits = self._before, self._after
        before, after = (visit.sighting(key, with_cover_labels=self._with_cover_labels) for visit in visits)
        taxon = (self._after.entries.get(key) or self._before.entries[key])[0].taxon
        covers = (before.abundance, after.abundance) if before.abundance and after.abundance else None
        are_measured = covers is not None and covers[0].source == covers[1].source == "model"
        difference = round(covers[1].percent - covers[0].percent, 2) if covers else None
        change: ChangeKind = "unchanged"
        is_real, reason = False, ""
        if taxon.is_taxon and before.listed != after.listed:
            change = "gained" if after.listed else "lost"
            is_real, reason = self._judge_listing(key, change)
            if not covers and self._has_lists and (cover := (after if after.listed else before).abundance):
                difference = cover.percent if after.listed else -cover.percent
            if covers and are_measured and not is_real:
                is_real, reason = judge_cover(*covers)
                is_real &= (covers[1].percent > covers[0].percent) == after.listed
        elif covers and difference:
            change = "increased" if difference > 0 else "decreased"
            is_real, reason = judge_cover(*covers)
        if are_measured and self._cover_conflict:
            is_real, difference, reason = False, None, f"The covers {self._cover_conflict}. {_MEASURE_AGAIN}"
        return SpeciesChange(
            species=taxon.species,
            is_taxon=taxon.is_taxon,
            change=change,
            is_real=is_real,
            reason=reason,
            cover_change=difference,
            before=before,
            after=after,
        )

    def _near_misses(self) -> list[SpeciesChange]:
        """The model's gains and losses among species that neither list has. A person's list overrules them."""
        visits = self._before, self._after
        if any(visit.is_checked for visit in visits) or len(self._before.lists) != len(self._after.lists):
            return []
        return [
            SpeciesChange(
                species=each.species.species,
                is_taxon=True,
                change=each.verdict,
                is_real=True,
                reason="It only just missed one list, and its score moved by far more than reframing explains.",
                cover_change=None,
                before=self._before.sighting(key, with_cover_labels=False),
                after=self._after.sighting(key, with_cover_labels=False),
            )
            for key, each in self._by_the_model.items()
            if each.verdict in ("gained", "lost") and not any(visit.knows(key) for visit in visits)
        ]

    def _judge_listing(self, key: TaxonKey, change: ChangeKind) -> tuple[bool, str]:
        """For a species that only one of the visits has."""
        having, lacking = (self._after, self._before) if change == "gained" else (self._before, self._after)
        if not (self._has_lists and having.is_in_list(key)):
            return False, "Only the cover model found it, and the other visit has no cover for it."
        if len(having.lists) > len(lacking.lists):
            return False, "The visit that lists it has more photos, and more photos show more species."
        if having.is_checked and lacking.is_checked:
            return True, "A person checked both lists."
        if key in self._by_the_model and self._by_the_model[key].verdict == change:
            return True, "The model's score moved by more than reframing explains."
        is_edited = key in lacking.rejected or any(each.source == "person" for each in having.entries[key])
        if having.is_checked or lacking.is_checked or is_edited:
            return False, "It rests on a person's word for only one visit, which the model doesn't confirm. Check both."
        return False, "Reframing can move a score this far."

    @cached_property
    def _can_compare_scores(self) -> bool:
        """Checking a list may have moved its threshold, but none of its scores."""
        before, after = self._before.answers, self._after.answers
        return bool(before and after) and not _obstacle(before, after, ignored="threshold")

    @cached_property
    def _by_the_model(self) -> dict[TaxonKey, ListChange]:
        before, after = self._before.answer, self._after.answer
        if not (before and after and self._can_compare_scores):
            return {}
        return {each.species.key: each for each in compare_visits(before, after)}


def _obstacle(
    before: Sequence[PlotAnswer | CoverAnswer], after: Sequence[PlotAnswer | CoverAnswer], *, ignored: str = ""
) -> str | None:
    """Why two visits' answers can't be compared, as the rest of "The answers ...". `ignored` names a setting."""
    if cause := conflict([*before, *after], ignored=ignored):
        return cause
    for one, other in ((before, after), (after, before)):
        if max(map(_framed_share, one)) < _CLEARLY_FRAMED and math.isclose(min(map(_framed_share, other)), 1):
            return "are of a frame at one visit and of the whole photo at the other, which needs its corners too"
    return None


def _framed_share(answer: PlotAnswer | CoverAnswer) -> float:
    return math.prod(Region(tuple(answer.corners)).sides) / (answer.width * answer.height)
