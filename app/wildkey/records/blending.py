"""Blending the visits to one plot. It steadies the species list, and can hide real change."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from wildkey.plots.answer import PlotAnswer
from wildkey.plots.decision import decide
from wildkey.records.record import PlotRecord, Record
from wildkey.taxonomy.taxa import TaxonKey

_OWN_WEIGHT = 0.5

log = logging.getLogger(__name__)


def blend_visits(records: Iterable[Record]) -> list[PlotRecord]:
    """Each score becomes half the visit's own and half the mean over the plot's visits."""
    plots = [record for record in records if isinstance(record, PlotRecord)]
    visits: dict[str, list[PlotAnswer]] = defaultdict(list)
    for record in plots:
        if record.answer:
            visits[record.plot_id].append(record.answer)
    if all(len(answers) == 1 for answers in visits.values()):
        log.warning("--blend-visits has no effect: no plot has several visits. A table's plot_id column links them.")
    for record in plots:
        if record.answer and len(visits[record.plot_id]) > 1:
            record.answer = _blend(record.answer, visits[record.plot_id])
    return plots


def _blend(own: PlotAnswer, visits: list[PlotAnswer]) -> PlotAnswer:
    candidates = own.candidates
    mean: dict[TaxonKey, float] = defaultdict(float)
    for visit in visits:
        for key, species in visit.candidates.items():
            mean[key] += species.score / len(visits)
            candidates.setdefault(key, species.model_copy(update={"score": 0.0, "boxes": [], "area_share": 0.0}))
    blended = [
        species.model_copy(update={"score": round(_OWN_WEIGHT * species.score + (1 - _OWN_WEIGHT) * mean[key], 6)})
        for key, species in candidates.items()
    ]
    settings = own.settings.model_copy(update={"blended_visits": len(visits)})
    return own.model_copy(update=decide(blended, own.map, settings))
