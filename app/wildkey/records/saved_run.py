"""Saved runs that are to be exported or compared. Runs may be joined, with the same visit more than once."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from uuid import UUID

from wildkey.base.console import counted, some_of
from wildkey.base.errors import InputError
from wildkey.cover.answer import CoverAnswer
from wildkey.model.info import Task
from wildkey.records.record import (
    CoverRecord,
    PlotRecord,
    Record,
    VisitRecord,
    as_plot,
    derive_uid,
    read_as_saved,
    read_run,
)
from wildkey.records.species_names import SeenTaxa
from wildkey.taxonomy.names import name_key

_TASK_OF: dict[str, Task] = {"observation": "fungi", "plot": "plants", "cover": "cover"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Copy:
    """What is needed to choose between two records of one visit."""

    position: int
    is_answered: bool
    has_persons_work: bool
    checked_names: frozenset[str] | None

    @classmethod
    def of(cls, record: Record, position: int) -> "_Copy":
        names = None if record.checked is None else frozenset(name_key(taxon.species) for taxon in record.checked_taxa)
        has_persons_work = isinstance(record, PlotRecord) and bool(record.abundances or record.edits)
        return cls(position, record.answer is not None, has_persons_work, names)

    @property
    def preference(self) -> tuple[bool, bool, bool, int]:
        return self.checked_names is not None, self.has_persons_work, self.is_answered, self.position


_Framed = tuple[object, ...]


def _framed(record: VisitRecord) -> _Framed:
    """Equal for the list and the cover of one frame in one photo."""
    corners = [(round(x), round(y)) for x, y in record.answer.corners] if record.answer else []
    return record.plot_id, record.date, *(record.photo_hashes or record.filenames), *corners


class SavedRun:
    """Reads the files once for what an export must know beforehand, and again for the records, one at a time.

    Where one run lists a photo's species and another measures its cover, the two make one plot record.
    """

    def __init__(self, path: Path, *others: Path) -> None:
        self.path, self._paths = path, (path, *others)
        self.has_coordinates = False
        self.taxa = SeenTaxa()
        self._copies: dict[UUID | None, _Copy] = {}
        self._dates: dict[UUID | None, str | None] = {}
        self._repeated: list[str] = []
        self._redated: list[str] = []
        self._listed: set[_Framed] = set()
        self._covers: dict[_Framed, CoverAnswer] = {}
        tasks: set[Task] = set()
        headings: dict[str, str] = {}
        for position, record in enumerate(chain.from_iterable(map(read_run, self._paths))):
            tasks.add(_TASK_OF[record.kind])
            if isinstance(record, PlotRecord):
                self._listed.add(_framed(record))
            elif isinstance(record, CoverRecord) and record.answer:
                self._covers[_framed(record)] = record.answer
            headings |= record.columns
            self.has_coordinates |= record.coordinates is not None
            self.taxa.add(record)
            self._choose(record, _Copy.of(record, position))
        if "plants" in tasks:
            tasks.discard("cover")
        if len(tasks) != 1:
            raise InputError(f"{self.name} holds {'both observations and plots' if tasks else 'no records'}.")
        self.task, self.user_columns = tasks.pop(), list(headings)
        if self._repeated:
            log.warning(
                "Left out %s of the same photos, keeping the checked copy or else the last: %s.",
                counted(len(self._repeated), "repeated record"),
                some_of(self._repeated),
            )
        if self._redated:
            log.warning("These have the same photos under two dates, and both are kept: %s.", some_of(self._redated))

    def __len__(self) -> int:
        return len(self._copies)

    @property
    def checked(self) -> frozenset[UUID | None]:
        """The uids of the records that a person checked."""
        return frozenset(uid for uid, copy in self._copies.items() if copy.checked_names is not None)

    def __iter__(self) -> Iterator[Record]:
        """Each visit or specimen once."""
        uid_at = {copy.position: uid for uid, copy in self._copies.items()}
        for position, record in enumerate(chain.from_iterable(map(read_as_saved, self._paths))):
            if position not in uid_at:
                continue
            record.uid = uid_at[position]
            if isinstance(record, PlotRecord):
                record.cover = self._covers.get(_framed(record), record.cover)
            elif isinstance(record, CoverRecord) and self.task == "plants":
                if _framed(record) in self._listed:
                    continue
                record = as_plot(record)
            yield record

    @property
    def name(self) -> str:
        return " joined with ".join(map(str, self._paths))

    def _choose(self, record: Record, copy: _Copy) -> None:
        uid = record.uid
        if self._dates.setdefault(uid, record.date) != record.date:
            uid = derive_uid(uid, record.date)
            self._redated.append(record.id)
        if other := self._copies.get(uid):
            if len({copy.checked_names, other.checked_names} - {None}) > 1:
                raise InputError(
                    f"{self.name}: records {other.position + 1} and {copy.position + 1} are both {record.id}, "
                    "and were checked differently. Delete the line that is wrong."
                )
            self._repeated.append(record.id)
            copy = max(copy, other, key=lambda each: each.preference)
        self._copies[uid] = copy
