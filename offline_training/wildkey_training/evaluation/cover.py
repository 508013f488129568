"""Measuring a cover bundle on photos whose true cover is known."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from wildkey.base.console import counted, some_of, track
from wildkey.base.errors import NoUsablePhotoError
from wildkey.cover.answer import CoverAnswer
from wildkey.cover.estimate import taught_of
from wildkey.cover.options import CoverOptions
from wildkey.cover.points import label_key
from wildkey.engine.engine import Engine
from wildkey.model.bundle import Bundle
from wildkey.records.cover_jobs import CoverJobs
from wildkey.records.run import Run
from wildkey.tables import Row, TableOptions
from wildkey.tables.cover import parse_cover, uses_codes
from wildkey_training.evaluation.display import Figures

_LABEL_COLUMNS = ("label", "class", "category", "species")
_COVER_COLUMNS = ("cover", "percent")
_WHOLE = 98  # percent: a photo's covers that add up to this leave nothing for the labels that they don't name
_DECIMALS = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Comparison:
    truth: float
    percent: float = 0.0  # a label that the model lacks gets none
    low: float = 0.0
    high: float = 0.0

    @property
    def is_held(self) -> bool:
        return self.low <= self.truth <= self.high


def evaluate_cover(
    bundle: Bundle, tables: Sequence[Path], options: TableOptions, engine: Engine, ray: str | None
) -> tuple[Figures, list[str]]:
    """The figures, and what was skipped. Each table has a row for each photo and label."""
    jobs = CoverJobs(options)
    jobs.add_plots(tables, lambda file: file.table("filename", "|".join(_LABEL_COLUMNS), "|".join(_COVER_COLUMNS)))
    jobs.as_cover()
    spelling = {label_key(taxon.species): taxon.species for taxon in bundle.taxa}
    codes = uses_codes(row[column] for job in jobs.jobs for row in job.rows for column in _COVER_COLUMNS)
    truths = [_truth(job.rows, spelling, codes=codes) for job in jobs.jobs]
    if unknown := list(spelling.values())[len(bundle.taxa) :]:
        log.warning("The bundle doesn't know these labels, and so misses all their cover: %s.", some_of(unknown))
    trained_on = {photo.digest for photo in taught_of(bundle).photos}
    by_label: dict[str, list[_Comparison]] = defaultdict(list)
    problems, photos, seen = list(jobs.problems), 0, 0
    records = Run(bundle, CoverOptions()).records(jobs.jobs, engine, ray)
    for truth, record in zip(truths, track(records, len(truths), "Evaluating"), strict=True):
        problems += record.errors
        if isinstance(record.answer, CoverAnswer):
            photos, seen = photos + 1, seen + (record.photo_hashes[0] in trained_on)
            for label, comparison in _compare(record.answer, truth).items():
                by_label[label].append(comparison)
    if not by_label:
        raise NoUsablePhotoError(problems)
    if seen:
        log.warning("The bundle learned from points in %s of these, which flatters it.", counted(seen, "photo"))
    return {"photos": photos, "seen_in_training": seen} | _figures(by_label), problems


def _truth(rows: Sequence[Row], spelling: dict[str, str], *, codes: bool) -> dict[str, float]:
    """Each label's percentage, under its spelling in `spelling`, which gains the labels that it lacks."""
    label_column, cover_column = (next(filter(rows[0].has, columns)) for columns in (_LABEL_COLUMNS, _COVER_COLUMNS))
    truth: dict[str, float] = {}
    for row in rows:
        if (typed := row[label_column]) and (cell := row[cover_column]):
            if (percent := parse_cover(cell, codes=codes)) is None:
                raise row.error(f"the cover is {cell[:80]!r}; write a percentage from 0 to 100")
            if truth.setdefault(spelling.setdefault(label_key(typed), typed), percent) != percent:
                raise row.error(f"this photo already has another cover for {typed[:80]}")
    if len(truth) > 1 and abs(sum(truth.values()) - 1) <= 1 - _WHOLE / 100 and _lists_every_label(truth, spelling):
        raise rows[0].error("this photo's covers add up to 1; write percentages, which add up to 100")
    return truth


def _lists_every_label(truth: dict[str, float], spelling: dict[str, str]) -> bool:
    return truth.keys() >= set(spelling.values())


def _compare(answer: CoverAnswer, truth: dict[str, float]) -> dict[str, _Comparison]:
    if sum(truth.values()) >= _WHOLE:
        truth = {each.label: 0.0 for each in answer.cover} | truth
    compared = {label: _Comparison(percent) for label, percent in truth.items()}
    for each in answer.cover:
        if each.label in truth:
            compared[each.label] = replace(compared[each.label], percent=each.percent, low=each.low, high=each.high)
    return compared


def _figures(by_label: dict[str, list[_Comparison]]) -> Figures:
    def mean(values: Iterable[float]) -> float:
        return round(fmean(values), _DECIMALS)

    rows = [
        {
            "label": label,
            "photos": len(own),
            "true_cover": mean(each.truth for each in own),
            "cover_error": mean(abs(each.percent - each.truth) for each in own),
            "bias": mean(each.percent - each.truth for each in own),
            "interval_coverage": mean(each.is_held for each in own),
            "interval_width": mean(each.high - each.low for each in own),
        }
        for label, own in sorted(by_label.items())
    ]
    return {
        "interval_coverage": mean(each.is_held for own in by_label.values() for each in own),
        "cover_error": {row["label"]: row["cover_error"] for row in rows},
        "labels": rows,
    }
