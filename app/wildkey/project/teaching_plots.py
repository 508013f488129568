"""Teaching a plants bundle: species from boxes and points, and the threshold from checked lists."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PureWindowsPath
from sqlite3 import Connection
from statistics import fmean

from wildkey.model.bundle import Bundle
from wildkey.model.learning import LabelledPhoto
from wildkey.model.references import PhotoNote
from wildkey.photos.marks import Mark
from wildkey.plots.answer import PlotAnswer
from wildkey.plots.decision import listed_count
from wildkey.plots.model import PlotModel
from wildkey.plots.options import PlotOptions
from wildkey.plots.threshold import best_of_thresholds, f1
from wildkey.project.entries import Entry, entry_by_number
from wildkey.project.lessons import Figures, LessonReport, read_lessons
from wildkey.project.plot_lists import candidates_of, position_of
from wildkey.project.summaries import records_with_photo
from wildkey.project.teaching import NothingToLearnError, Teacher, is_drawn_for_testing
from wildkey.project.teaching_references import label_of, revise_references, uids_with_topic
from wildkey.records.plot_ids import plot_key
from wildkey.records.record import derive_uid
from wildkey.taxonomy.taxa import Taxa

_FEWEST_TO_FIT, _FEWEST_TO_HOLD_OUT = 3, 10  # plots


@dataclass(frozen=True)
class _Trial:
    scores: list[float]  # the candidates', descending
    top_k: int | None
    truth: set[int]  # positions among the candidates; those that the model missed are negative

    @classmethod
    def of(cls, entry: Entry, answer: PlotAnswer) -> "_Trial":
        candidates = candidates_of(answer)
        positions = (position_of(taxon, candidates) for taxon in entry.taxa)
        truth = {-number if at is None else at for number, at in enumerate(positions, start=1)}
        return cls([each.score for each in candidates], answer.settings.top_k, truth)


def teach_plots(teacher: Teacher, before: Bundle) -> tuple[Bundle, LessonReport]:
    """All visits to one plot are taught, or all are tested.

    A model scores too well on a plot that it has a box from, so such a plot neither tests it nor sets its threshold.
    """
    entries, taxa = teacher.teachers("plot"), before.taxa.copy()
    wanted = [photo for entry in entries for photo in _marked_photos(teacher, entry, before, taxa)]
    with teacher.project.reading() as database:
        ours = uids_with_topic(database, "marks")
    revision = revise_references(teacher, before, taxa, wanted, ours)
    after, report = revision.bundle, revision.report(before)
    report.marks = len(revision.taught)

    with teacher.project.reading() as database:
        marked = _plots_in(database, before) | _plots_in(database, after)
        taught, tested = _split(database, entries, marked)
    try:
        report.threshold = _better_threshold(teacher, after, taught)
    except NothingToLearnError as why:
        if revision.is_empty:
            raise NothingToLearnError(
                " ".join(["There is no new box or point to learn.", str(why), *report.problems[:3]])
            ) from None
    else:
        after = after.with_calibration(threshold_from_plots=report.threshold)
        report.taught, report.taught_plots = len(taught), sorted(set(map(_plot, taught)))

    figures = {name: value for name, value in after.manifest.validation.items() if name not in ("plots", "f1")}
    if tested:
        report.held_out = _figures(teacher, tested, before, after, has_same_scores=revision.is_empty)
        figures |= {"plots": report.held_out.records, "f1": report.held_out.after}
    return after.with_manifest(validation=figures), report


def _split(database: Connection, entries: Sequence[Entry], marked: set[str]) -> tuple[list[Entry], list[Entry]]:
    """The checked visits that may set the threshold, and those that test it. No earlier lesson had the latter."""
    checked = [entry for entry in entries if entry.status == "checked" and _plot(entry) not in marked]
    seen = {plot for lesson in read_lessons(database, "plants") for plot in lesson.report.taught_plots}
    seen |= {_plot(entry) for entry in entries if not seen.isdisjoint(_plot_ids_ever(entry))}
    plots = set(map(_plot, checked))
    drawn = set(filter(is_drawn_for_testing, plots - seen)) if len(plots) >= _FEWEST_TO_HOLD_OUT else set()
    return [each for each in checked if _plot(each) not in drawn], [each for each in checked if _plot(each) in drawn]


def _better_threshold(teacher: Teacher, bundle: Bundle, entries: Sequence[Entry]) -> float:
    if len(set(map(_plot, entries))) < _FEWEST_TO_FIT:
        raise NothingToLearnError(
            f"Fitting the threshold needs at least {_FEWEST_TO_FIT} checked plots with photos and no box or point."
        )
    trials, old = _trials(teacher, bundle, entries, "Surveying the checked plots"), _threshold(teacher, bundle)
    if _mean_f1(trials, new := best_of_thresholds(partial(_mean_f1, trials))) <= _mean_f1(trials, old):
        raise NothingToLearnError(f"No threshold fits the checked plots better than the present one, {old:g}.")
    return new


def _marked_photos(teacher: Teacher, entry: Entry, bundle: Bundle, taxa: Taxa) -> Iterator[LabelledPhoto]:
    """The plot is their observation, so that the bundle's own figures hold all its boxes out together."""
    file, corners = entry.plot_photo(), tuple(entry.corners) if entry.corners else None
    for mark in entry.teaching_marks.values():
        place = Mark(mark.place, corners)
        note = PhotoNote(
            digest=file.digest,
            observation_id=str(derive_uid("plot", _plot(entry))),
            table_id=str(entry.uid),
            name=PureWindowsPath(entry.filenames[0]).name,
            cut_from=file.digest,
            box=",".join(map(str, place.box_in(file.width, file.height, max(bundle.recipe.tiling.grids)))),
        )
        yield LabelledPhoto(str(teacher.project.photos.path(file)), label_of(taxa, mark.taxon), note, place)


def _plots_in(database: Connection, bundle: Bundle) -> set[str]:
    """The plots that the bundle has a reference from, whether the project or a table taught it."""
    digests = {note.cut_from or note.digest for note in bundle.references.notes}
    numbers = {number for digest in digests for number in records_with_photo(database, digest, "plot")}
    return {_plot(entry_by_number(database, number)) for number in numbers}


def _trials(teacher: Teacher, bundle: Bundle, entries: Sequence[Entry], description: str) -> list[_Trial]:
    answered = zip(entries, teacher.answers(bundle, entries, description), strict=True)
    return [_Trial.of(entry, answer) for entry, answer in answered if isinstance(answer, PlotAnswer)]


def _threshold(teacher: Teacher, bundle: Bundle) -> float:
    return PlotModel(bundle, teacher.engine).tiling(PlotOptions()).threshold or 0.0


def _figures(
    teacher: Teacher, tested: Sequence[Entry], before: Bundle, after: Bundle, *, has_same_scores: bool
) -> Figures:
    new = _trials(teacher, after, tested, "Testing the new model")
    old = new if has_same_scores else _trials(teacher, before, tested, "Testing the old model")
    return Figures(
        measure="the lists' agreement with the checked ones (F1)",
        records=len(new),
        before=_mean_f1(old, _threshold(teacher, before)),
        after=_mean_f1(new, _threshold(teacher, after)),
    )


def _plot(entry: Entry) -> str:
    return entry.plot_key or entry.plot_id


def _plot_ids_ever(entry: Entry) -> list[str]:
    """Each as it was typed, and as a key."""
    ids = [entry.origin.plot_id, *(json.loads(each.value) for each in entry.decisions if each.topic == "plot_id")]
    return [*ids, *filter(None, (plot_key(each, entry.filenames, entry.origin.columns) for each in ids))]


def _mean_f1(trials: Sequence[_Trial], threshold: float) -> float:
    scores = [f1(range(listed_count(each.scores, threshold, each.top_k)), each.truth) for each in trials]
    return round(fmean(scores or [0]), 4)
