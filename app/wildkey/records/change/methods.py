"""How answers were made: whether two of them can be compared, and the paragraph that describes them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from wildkey import __version__
from wildkey.base.console import counted
from wildkey.cover.answer import CoverAnswer
from wildkey.plots.answer import PlotAnswer
from wildkey.records.change.cover_rule import ESTIMATE_ERROR, LEAST_ESTIMATE_ERROR, REFRAMING
from wildkey.records.record import PlotRecord

_OF_THE_PHOTO = {"tiles", "pooled_tiles", "own_points"}  # settings that follow from each photo, and not from a choice


@dataclass(frozen=True)
class Method:
    is_cover: bool
    model: str
    version: str
    settings: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, answer: PlotAnswer | CoverAnswer) -> "Method":
        settings = {name: value for name, value in answer.settings if name not in _OF_THE_PHOTO}
        if isinstance(answer, PlotAnswer):
            regional = answer.regional
            settings["regional_list"] = (
                regional and f"of {regional.species_count} species {regional.fingerprint or ''}".strip()
            )
            settings["blended_visits"] = answer.settings.blended_visits > 1
        spelled = tuple((name.replace("_", " "), _spelled(value)) for name, value in settings.items())
        return cls(isinstance(answer, CoverAnswer), answer.model.name, answer.model.version, spelled)

    def __str__(self) -> str:
        settings = ", ".join(f"{name} {value}" for name, value in self.settings if value != "none")
        work = "Percent cover was measured" if self.is_cover else "Species were listed"
        return f"{work} by the model {self.model}, version {self.version} ({settings})"


def conflict(answers: Iterable[PlotAnswer | CoverAnswer], *, ignored: str = "") -> str | None:
    """Why these answers can't be compared, as the rest of "The answers ...". `ignored` names a setting."""
    first, *others = dict.fromkeys(map(Method.of, answers))
    if any(("blended visits", "yes") in method.settings for method in (first, *others)):
        return "were blended with other visits (--blend-visits), which hides change"
    for other in others:
        if other.version != first.version:
            return f"come from different models, {first.model} {first.version} and {other.model} {other.version}"
        differences = [
            f"{name} {ours} and {theirs}"
            for (name, ours), (_, theirs) in zip(first.settings, other.settings, strict=True)
            if ours != theirs and name != ignored
        ]
        if differences:
            return f"were made with different settings ({'; '.join(differences)})"
    return None


@dataclass
class Tally:
    """What the compared visits rest on, in photos."""

    answered: Counter[Method] = field(default_factory=Counter)
    checked: int = 0
    estimated: int = 0
    pooled: int = 0

    def add(self, visit: Sequence[PlotRecord]) -> None:
        self.answered.update(Method.of(answer) for record in visit for answer in record.answers)
        self.checked += sum(record.checked is not None for record in visit)
        self.estimated += sum(bool(record.abundances) for record in visit)
        self.pooled += len(visit) if len(visit) > 1 else 0

    def paragraph(self) -> str:
        sentences = [f"Each visit to a plot was compared with the next by Wildkey {__version__}."]
        sentences += [f"{method} in {counted(count, 'photo')}." for method, count in self.answered.items()]
        if self.checked:
            sentences.append(
                f"A person checked the species lists of {counted(self.checked, 'photo')}. Any difference "
                "between two checked lists was called real. Against an unchecked list, it was called real only "
                "where the model's own scores for both visits agreed."
            )
        if any(not method.is_cover for method in self.answered):
            sentences.append(
                "Between the model's lists, a gain or loss was called real where the species' score crossed the "
                "threshold and its log odds moved by more than the two visits' margins together, which allow for "
                "a slightly different framing. A borderline species that neither list had needed half as much again. "
                "One best seen at the plot's edge never counted. Any species best seen in the same place at both "
                "visits needed twice as much."
            )
        if any(method.is_cover for method in self.answered):
            sentences.append(
                "A change in measured cover was called real where the two 90% intervals lay apart after each was "
                f"widened, for framing, by {REFRAMING:.0%} of the cover or of its distance to 100%, if that was less."
            )
        if self.estimated:
            sentences.append(
                f"A person estimated cover in {counted(self.estimated, 'photo')}. Braun-Blanquet classes had "
                "to be neither overlapping nor adjacent, and percentages had to lie apart after each was widened by "
                f"{ESTIMATE_ERROR:.0%} of the cover or of its distance to 100%, if that was less, and by at least "
                f"{LEAST_ESTIMATE_ERROR:g} percentage point."
            )
        if self.pooled:
            sentences.append("A plot's photos of one day were pooled, taking each species' best score and mean cover.")
        return " ".join([*sentences, "A species that was not listed was undetected, and not necessarily absent."])


def _spelled(value: object) -> str:
    if isinstance(value, list):
        return "+".join(map(str, value))
    return "none" if value is None or value is False else "yes" if value is True else str(value)
