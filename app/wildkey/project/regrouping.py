"""Splitting and joining specimens. A specimen keeps its uid and its decisions while it keeps any of its photos."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PureWindowsPath

from wildkey.base.errors import InputError
from wildkey.project.changes import Change, check_revision
from wildkey.project.edits import Seen
from wildkey.project.entries import Entry, entry_by_number, entry_by_uid
from wildkey.project.facts import NamedPhoto, Origin
from wildkey.project.intake import insert_record
from wildkey.project.summaries import records_with_photo
from wildkey.records.details import Details
from wildkey.records.record import derive_uid

_STANDING = {"checked": 0, "set_aside": 2}  # others come between


def regroup_seen(change: Change, records: Sequence[Seen], groups: Sequence[Sequence[str]] | None) -> list[Entry]:
    """With no groups, the records become one."""
    entries = [entry_by_uid(change.database, uid) for uid in dict.fromkeys(seen.uid for seen in records)]
    groups = groups or [[photo.digest for entry in entries for photo in entry.photos]]
    if (already := _already_so(change, entries, groups)) is not None:
        return already
    revisions = {seen.uid: seen.revision for seen in records}
    for entry in entries:
        check_revision(entry, revisions[entry.uid])
    return regroup(change, entries, groups)


def regroup(
    change: Change, entries: Sequence[Entry], groups: Sequence[Sequence[str]], labels: Sequence[str] = ()
) -> list[Entry]:
    """Deal the records' photos, by digest, into these groups. Returns a record for each. `labels` name new ones."""
    for entry in entries:
        if entry.kind != "observation" or not entry.photos or len(entry.files) < len(entry.photos):
            raise InputError(
                f"{entry.label} can't be split or joined: that needs a specimen with copies of its photos."
            )
    held = {photo.digest: (photo, entry) for entry in entries for photo in entry.photos}
    if sorted(digest for group in groups for digest in group) != sorted(held) or not all(groups):
        raise InputError("groups: put each of these records' photos in exactly one group, and leave none empty.")
    heirs = _heirs(groups, {digest: entry for digest, (_, entry) in held.items()})
    living, results = {heir.number for heir in heirs.values()}, []
    for at, group in enumerate(groups):
        photos = [held[digest][0] for digest in group]
        sources = list({held[digest][1].number: held[digest][1] for digest in group}.values())
        heir = heirs.get(at)
        if heir and {photo.digest for photo in heir.photos} == set(group):
            results.append(heir)
            continue
        number = heir.number if heir else _split_off(change, sources[0], photos, labels[at] if labels else "")
        change.decide(number, "photos", photos)
        ended = [each for each in sources if each.number not in living]
        _inherit(change, number, heir, ended)
        results.append(change.settle(number))
    for entry in entries:
        if entry.number not in living:
            change.decide(entry.number, "photos", [])
            change.settle(entry.number)
    return results


def _already_so(change: Change, entries: Sequence[Entry], groups: Sequence[Sequence[str]]) -> list[Entry] | None:
    """The records that hold these very groups, as after a request that was sent twice."""
    holders = [records_with_photo(change.database, group[0], "observation") if group else [] for group in groups]
    found = [entry_by_number(change.database, numbers[0]) for numbers in holders if numbers]
    held = [{photo.digest for photo in entry.photos} for entry in found]
    covers = all(set().union(*held).issuperset(photo.digest for photo in entry.photos) for entry in entries)
    return found if covers and held == list(map(set, groups)) else None


def _heirs(groups: Sequence[Sequence[str]], holder_of: dict[str, Entry]) -> dict[int, Entry]:
    """The record that each group continues, if any: a checked one first, and else the one that gave most photos."""
    shares = Counter((at, holder_of[digest].number) for at, group in enumerate(groups) for digest in group)
    entries = {entry.number: entry for entry in holder_of.values()}
    heirs: dict[int, Entry] = {}

    def claim(pair: tuple[int, int]) -> tuple[object, ...]:
        entry, group = entries[pair[1]], groups[pair[0]]
        return _STANDING.get(entry.status, 1), -shares[pair], entry.photos[0].digest not in group, pair

    for at, number in sorted(shares, key=claim):
        if at not in heirs and number in entries:
            heirs[at] = entries.pop(number)
    return heirs


def _split_off(change: Change, source: Entry, photos: list[NamedPhoto], label: str) -> int:
    """A new record, with its source's details but not its name."""
    origin = Origin(
        label=label or PureWindowsPath(photos[0].filename).name,
        columns=source.origin.columns,
        date=source.choices.date or source.origin.date,
        place=source.choices.place or source.origin.place,
        details=source.details.model_copy(update={"notes": ""}),
        is_split_off=True,
    )
    uid = derive_uid("split off", source.uid, source.revision, sorted(photo.digest for photo in photos))
    return insert_record(change.database, uid, "observation", origin, source.options)


def _inherit(change: Change, number: int, heir: Entry | None, ended: list[Entry]) -> None:
    """What people said of the records that end lives on in the one that takes their photos."""
    if heir is None:
        return
    checked = [
        (entry, check) for entry in (heir, *ended) if (check := entry.choices.checked) and entry.status == "checked"
    ]
    for entry, check in checked[1:]:
        if check.taxa[0].key != checked[0][1].taxa[0].key:
            raise InputError(
                f"{checked[0][0].label} is checked as {checked[0][1].taxa[0].species} and {entry.label} as "
                f"{check.taxa[0].species}. Give them one name before you join them."
            )
    for topic in Details.model_fields:
        texts = list(dict.fromkeys(filter(None, (getattr(entry.details, topic) for entry in (heir, *ended)))))
        if (joined := ("\n" if topic == "notes" else "; ").join(texts)) != getattr(heir.details, topic):
            change.decide(number, topic, joined)
