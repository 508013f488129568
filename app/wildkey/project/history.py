"""A record's answers and decisions, in plain words."""

import json
from collections.abc import Iterator
from itertools import groupby

from pydantic import BaseModel, Field

from wildkey.base.console import counted
from wildkey.fungi.answer import FungiAnswer
from wildkey.plots.answer import PlotAnswer
from wildkey.project.answers import StoredAnswer
from wildkey.project.entries import Decision, Entry
from wildkey.project.facts import Check, NamedMark, SpeciesChoice
from wildkey.records.abundance import GivenAbundance

_LONGEST_QUOTE = 80


class Event(BaseModel):
    at: str
    text: str
    who: str | None = Field(description="Null for a model's answer, and empty for a person who gave no name.")
    change: int | None = Field(None, description="For taking it back.")
    taken_back_at: str | None = None
    taken_back_by: str | None = None


def history_of(entry: Entry) -> list[Event]:
    answers = [Event(at=each.at, text=_answer_text(each), who=None) for each in entry.answers]
    if cover := entry.last_cover:
        outcome = "measured its cover" if cover.body else "couldn't measure its cover"
        answers.append(Event(at=cover.at, text=f"The model {cover.model} {cover.model_version} {outcome}.", who=None))
    return sorted([*answers, *_changes(entry), *_labelling(entry)], key=lambda event: event.at)[::-1]


def _answer_text(stored: StoredAnswer) -> str:
    model = f"The model {stored.model} {stored.model_version}" if stored.model else "The model"
    match stored.answer:
        case FungiAnswer(unfamiliar=True):
            return f"{model} found it unfamiliar."
        case FungiAnswer(predictions=[best, *_]):
            return f"{model} suggested {best.species} ({best.probability:.0%})."
        case PlotAnswer(species=species):
            return f"{model} listed {len(species)} species."
        case _:
            return f"{model} gave no answer."


def _changes(entry: Entry) -> Iterator[Event]:
    for change, group in groupby(
        (each for each in entry.decisions if each.topic != "points"), lambda each: each.change
    ):
        first, *_ = decisions = list(group)
        yield Event(
            at=first.at,
            text=" ".join(_decision_text(entry, each) for each in decisions),
            who=first.who,
            change=change,
            taken_back_at=first.taken_back_at,
            taken_back_by=first.taken_back_by,
        )


def _labelling(entry: Entry) -> Iterator[Event]:
    """One event for each person's run of labels. It has a change to take back only if it was made at once."""
    points = (each for each in entry.decisions if each.topic == "points")
    for (who, taken_back_by), group in groupby(points, lambda each: (each.who, each.taken_back_by)):
        *_, last = decisions = list(group)
        removed = sum(each.value == "null" for each in decisions)
        counts = {"Labelled": len(decisions) - removed, "Removed": removed}
        yield Event(
            at=last.at,
            text=" ".join(f"{verb} {counted(count, 'point')}." for verb, count in counts.items() if count),
            who=who,
            change=last.change if last.change == decisions[0].change else None,
            taken_back_at=last.taken_back_at,
            taken_back_by=taken_back_by,
        )


def _decision_text(entry: Entry, decision: Decision) -> str:
    value, topic = json.loads(decision.value), decision.topic.replace("plot_id", "plot")
    species = decision.subject.partition("|")[0].capitalize()
    match topic, value:
        case "checked", None:
            return "Made it unchecked again."
        case "checked", _:
            taxa = Check.model_validate(value).taxa
            return f"Checked a list of {len(taxa)} species." if entry.kind == "plot" else f"Named it {taxa[0].species}."
        case "species", None:
            return f"Left {species} to the threshold."
        case "species", _:
            choice = SpeciesChoice.model_validate(value)
            return f"{'Accepted' if choice.is_present else 'Rejected'} {choice.taxon.species}."
        case "abundance", None:
            return f"Cleared the cover of {species}."
        case "abundance", _:
            given = GivenAbundance.model_validate(value)
            return f"Set the cover of {given.taxon.species} to {given.abundance}."
        case "marks", None:
            return "Removed a box or a point."
        case "marks", _:
            mark = NamedMark.model_validate(value)
            return f"Marked {mark.taxon.species} with a {'box' if mark.box else 'point'}."
        case "set_aside", _:
            return "Set it aside." if value else "Brought it back."
        case "photos", _:
            return f"Regrouped it, with {counted(len(value), 'photo')}." if value else "Joined it to another specimen."
        case "corners", _:
            return "Moved the frame." if value else "Chose the whole photo."
        case _, str() | float() | int():
            return f"Set the {topic} to “{str(value)[:_LONGEST_QUOTE]}”." if value != "" else f"Cleared the {topic}."
        case _:
            return f"Changed the {topic}."
