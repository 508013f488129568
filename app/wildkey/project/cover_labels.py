"""The labels that a project's points can have, each with its key on the keyboard.

Points refer to a label's id, and a label in use can't be removed. So no edit loses anything, and none needs undoing.
"""

import string
from collections.abc import Collection, Sequence
from itertools import count
from sqlite3 import Connection
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from wildkey.base.errors import InputError
from wildkey.cover.answer import MOST_LABELS, LabelKind, kind_of
from wildkey.cover.points import label_key
from wildkey.project.edits import Line, Name, Strict
from wildkey.project.errors import ConflictError
from wildkey.taxonomy.names import fold, tidy

_KEYS = string.digits[1:] + "0" + string.ascii_lowercase

Key = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[0-9a-zA-Z]$")]


class CoverLabel(BaseModel):
    id: str
    name: str
    key: str | None = Field(description="Null once all 36 letters and digits are taken.")


class LabelSet(BaseModel):
    """Part of the project's format."""

    revision: int = 0
    who: str = ""
    labels: list[CoverLabel] = []

    @property
    def names(self) -> dict[str, str]:
        return {label.id: label.name for label in self.labels}


class LabelEdit(Strict):
    id: Line | None = Field(None, description="Null for a new label.")
    name: Name
    key: Key | None = Field(None, description="Null keeps its key, or has one chosen.")


class LabelsEdit(Strict):
    revision: int
    labels: list[LabelEdit] = Field(max_length=MOST_LABELS, description="All of them, in order.")


class LabelView(CoverLabel):
    kind: LabelKind = Field(description="Judged from its name.")
    points: int = Field(description="How many points have it.")
    is_fixed: bool = Field(description="The served cover model knows it, so it can't be renamed or removed.")


class LabelsView(BaseModel):
    revision: int
    labels: list[LabelView]


def stored_labels(database: Connection) -> LabelSet:
    row = database.execute("SELECT value FROM about WHERE name = 'cover labels'").fetchone()
    return LabelSet.model_validate_json(row[0]) if row else LabelSet()


def read_labels(database: Connection, fixed: Sequence[str] = ()) -> LabelSet:
    """`fixed` are the labels of the model that the project starts from. They follow those that are stored."""
    stored = stored_labels(database)
    for removed in sorted(label_uses(database).keys() - stored.names.keys()):  # undoing has brought its points back
        stored.labels.append(CoverLabel(id=removed, name=removed.capitalize(), key=None))
    held = {label_key(label.name) for label in stored.labels}
    for name in fixed:
        if label_key(name) not in held:
            taken = {label.key for label in stored.labels}
            stored.labels.append(CoverLabel(id=_new_id(name, stored.names), name=name, key=_free_key(name, taken)))
    return stored


def write_labels(database: Connection, labels: LabelSet) -> None:
    database.execute("INSERT OR REPLACE INTO about VALUES ('cover labels', ?)", (labels.model_dump_json(),))


def view_labels(database: Connection, fixed: Sequence[str]) -> LabelsView:
    current, uses, fixed_keys = read_labels(database, fixed), label_uses(database), set(map(label_key, fixed))
    labels = [
        LabelView(
            **vars(label),
            kind=kind_of(label.name),
            points=uses.get(label.id, 0),
            is_fixed=label_key(label.name) in fixed_keys,
        )
        for label in current.labels
    ]
    return LabelsView(revision=current.revision, labels=labels)


def edit_labels(database: Connection, who: str, edit: LabelsEdit, fixed: Sequence[str]) -> None:
    current = read_labels(database, fixed)
    labels = _edited(current, edit.labels)
    if labels == current.labels:
        return
    if edit.revision != current.revision:
        who_else = current.who or "Someone"
        raise ConflictError(f"{who_else} changed the labels since you opened them, so nothing was saved. Look again.")
    names, uses = {label.id: label.name for label in labels}, label_uses(database)
    for label in current.labels:
        if label_key(label.name) in map(label_key, fixed) and label_key(names.get(label.id, "")) != label_key(
            label.name
        ):
            raise InputError(f"{label.name} is a label of the served cover model, so it can't be renamed or removed.")
        if label.id in uses and label.id not in names:
            raise ConflictError(f"Points have the label {label.name}, so it can't be removed. Rename it instead.")
    write_labels(database, LabelSet(revision=current.revision + 1, who=who, labels=labels))


def _edited(current: LabelSet, edits: Sequence[LabelEdit]) -> list[CoverLabel]:
    """A label without an id is the one of its name, if there is one, so that repeating an edit changes nothing."""
    claimed = {edit.id for edit in edits}
    by_id = {label.id: label for label in current.labels}
    by_name = {label_key(label.name): label for label in current.labels if label.id not in claimed}
    labels: list[CoverLabel] = []
    for edit in edits:
        name = tidy(edit.name)
        if not any(map(str.isalnum, name)):
            raise InputError(f"labels: {edit.name!r} isn't a name.")
        earlier = by_id.get(edit.id) if edit.id else by_name.get(label_key(name))
        own_id = earlier.id if earlier else _new_id(name, {*by_id, *(label.id for label in labels)})
        for other in labels:
            if other.id == own_id or label_key(other.name) == label_key(name):
                raise InputError(f"labels: {name} stands there twice.")
            if edit.key and other.key == edit.key:
                raise InputError(f"labels: {other.name} and {name} have the same key, {edit.key}.")
        labels.append(CoverLabel(id=own_id, name=name, key=edit.key))
    taken = {label.key for label in labels}
    for label in labels:
        if label.key is None and label.id in by_id and by_id[label.id].key not in taken:
            label.key = by_id[label.id].key
            taken.add(label.key)
    for label in labels:
        label.key = label.key or _free_key(label.name, taken)
        taken.add(label.key)
    return labels


def _new_id(name: str, taken: Collection[str]) -> str:
    ids = (label_key(name) + (f" {number}" if number > 1 else "") for number in count(1))
    return next(each for each in ids if each not in taken)


def _free_key(name: str, taken: Collection[str | None]) -> str | None:
    """A letter of its name, if one is free."""
    initials = [word[0] for word in fold(name).split()]
    return next((key for key in (*initials, *fold(name), *_KEYS) if key in _KEYS and key not in taken), None)


def label_uses(database: Connection) -> dict[str, int]:
    return dict(database.execute("SELECT label, sum(points) FROM summary_labels GROUP BY label").fetchall())
