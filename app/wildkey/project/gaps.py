"""Where an export or a report lacks some of people's work on plots, in words for whoever asked for it."""

import logging
from collections import defaultdict
from sqlite3 import Connection

from wildkey.base.console import some_of
from wildkey.cover.answer import kind_of
from wildkey.project.cover_labels import read_labels
from wildkey.project.entries import Entry, entry_by_number
from wildkey.project.gallery import Filter
from wildkey.project.plot_lists import position_of
from wildkey.taxonomy.taxon import Taxon

MEASURE_ALL = "Press Measure all plots in a plot's Cover tool, or run `wildkey project answer`."

_EDITED = "These plots have edits to their lists, which count once the plot is marked as checked: {}."
_UNMEASURED = "These plots have no cover, since their points or frames are newer than it: {}. " + MEASURE_ALL
_UNLISTED = "These species have labelled points, but count as absent, since the plot's checked list lacks them: {}."
_LEFT_OUT = "These plots have a person's species, cover or points, but are left out since they aren't checked: {}."

log = logging.getLogger(__name__)


class Gaps:
    """Note each record that is written, and then warn."""

    def __init__(self, database: Connection) -> None:
        self._database = database
        labels = read_labels(database).labels
        self._species = {label.id: Taxon.named(label.name) for label in labels if kind_of(label.name) == "species"}
        self._cases: dict[str, list[str]] = defaultdict(list)

    def note(self, entry: Entry) -> None:
        if entry.kind != "plot":
            return
        if _has_unsettled_edits(entry):
            self._cases[_EDITED].append(entry.label)
        if (entry.choices.points or entry.last_cover) and not entry.cover:
            self._cases[_UNMEASURED].append(entry.label)
        if entry.choices.checked:
            labels = {point.label for point in entry.choices.points.values()}
            for label, taxon in self._species.items():
                if label in labels and position_of(taxon, entry.taxa) is None:
                    self._cases[_UNLISTED].append(f"{taxon.species} in {entry.label}")

    def note_unchecked(self, chosen: Filter) -> None:
        """For an export of only the checked records."""
        condition, values = chosen.as_sql(with_status=False)
        query = f"""
        SELECT record FROM summaries WHERE {condition} AND status NOT IN ('checked', 'set_aside')
        AND record IN (SELECT record FROM decisions WHERE topic IN ('species', 'points')) ORDER BY record
        """
        for (number,) in self._database.execute(query, values):
            if (entry := entry_by_number(self._database, number)).choices.species or entry.choices.points:
                self._cases[_LEFT_OUT].append(entry.label)

    @property
    def lines(self) -> list[str]:
        return [text.format(some_of(cases)) for text, cases in self._cases.items()]

    def warn(self) -> None:
        for line in self.lines:
            log.warning("%s", line)


def _has_unsettled_edits(entry: Entry) -> bool:
    """On an unchecked plot they count at once, if it has any answer."""
    if not entry.choices.checked and (entry.answer or entry.cover):
        return False
    if not any(each.topic in ("species", "threshold", "corners") for each in entry.decisions):
        return False
    return {taxon.key for taxon in entry.taxa} != {each.taxon.key for each in entry.plot_list if each.is_listed}
