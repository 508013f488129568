"""A project's entries as the records that every export and report takes."""

from wildkey.plots.answer import PlotAnswer
from wildkey.project.entries import Entry
from wildkey.project.plot_lists import candidates_of, position_of, under_threshold
from wildkey.records.abundance import GivenAbundance
from wildkey.records.record import ListEdit, ObservationRecord, PlotRecord, unscored

NamedRecord = ObservationRecord | PlotRecord  # a project keeps a plot's cover within its record


def record_of(entry: Entry) -> NamedRecord:
    """A checked record has the answer and the threshold that the person saw. It holds the exact place."""
    return plot_record_of(entry) if entry.kind == "plot" else _observation_of(entry)


def plot_record_of(entry: Entry) -> PlotRecord:
    check, stored = entry.choices.checked, entry.answer_as_checked
    answer, threshold = stored and stored.answer, check.threshold if check else entry.choices.threshold
    if isinstance(answer, PlotAnswer) and threshold is not None:
        answer = under_threshold(answer, threshold)
    listed = {"plot_id": entry.plot_id, "answer": answer, "checked": check and check.taxa, "edits": _edits(entry)}
    measured = {"abundances": _abundances(entry), "cover": entry.cover and entry.cover.answer}
    return PlotRecord.model_validate(_facts(entry) | listed | measured)


def _observation_of(entry: Entry) -> ObservationRecord:
    check, stored = entry.choices.checked, entry.answer_as_checked
    named = {"answer": stored and stored.answer, "checked": check and check.taxa[0]}
    return ObservationRecord.model_validate(_facts(entry) | named)


def _facts(entry: Entry) -> dict[str, object]:
    checking, place = entry.choices.checked and entry.last_decision("checked"), entry.place
    return {
        "id": entry.label,
        "uid": entry.uid,
        "filenames": entry.filenames,
        "photo_hashes": [photo.digest for photo in entry.photos],
        "date": entry.date,
        "coordinates": entry.coordinates,
        "coordinate_uncertainty": place and place.uncertainty,
        "columns": entry.origin.columns,
        "errors": entry.errors,
        "details": entry.details,
        "checked_by": checking and (checking.who or None),
        "checked_at": checking and checking.at,
    }


def _edits(entry: Entry) -> list[ListEdit]:
    """Under the names on the list. They count at once, until a checked list takes their place."""
    if entry.choices.checked or not entry.choices.species:
        return []
    candidates, by = candidates_of(entry.plot_answer), entry.deciders("species")
    return [
        ListEdit(
            taxon=choice.taxon if (at := position_of(choice.taxon, candidates)) is None else unscored(candidates[at]),
            is_present=choice.is_present,
            by=by[subject] or None,
        )
        for subject, choice in entry.choices.species.items()
    ]


def _abundances(entry: Entry) -> list[GivenAbundance]:
    """Those of the listed species, under the names on the list. On an unchecked plot they count at once."""
    if not entry.choices.abundance:
        return []
    taxa, by = entry.working_list, entry.deciders("abundance")
    return [
        GivenAbundance(taxon=taxa[at], abundance=given.abundance, by=by[subject] or None)
        for subject, given in entry.choices.abundance.items()
        if (at := position_of(given.taxon, taxa)) is not None
    ]
