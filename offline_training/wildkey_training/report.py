"""The short report that ends a training run, with the command that mends each likely mistake."""

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from wildkey.base.console import counted
from wildkey.model.bundle import Bundle
from wildkey.model.fitting import Fit, Validation
from wildkey.model.observations import close_pairs, copy_distance
from wildkey.taxonomy.doubts import name_doubts

_SHOWN = 8
_MOST_PHOTOS_COMPARED = 30_000  # across species; within each, near-duplicates are always found
_SURE_OF_ANOTHER, _SURELY_NOT = 0.8, 0.02


@dataclass(frozen=True)
class Findings:
    fit: Fit
    problems: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)


class Report:
    """`folder` is where the bundle is stored."""

    def __init__(self, findings: Findings, folder: Path) -> None:
        self._findings, self._bundle, self._folder = findings, findings.fit.bundle, folder

    def lines(self) -> Iterator[str]:
        validation = self._findings.fit.validation
        yield from held_out_lines(self._findings.fit)
        if validation is not None:
            yield from _section("Most confused", self._confused_pairs(validation))
            yield from _section("Likely wrong labels", self._doubtful_labels(validation))
        repeated = [f"{path} repeats another file, and was used once" for path in self._findings.repeated]
        yield from _section("Duplicate photos", self._near_duplicates() + repeated)
        yield from _section("Doubtful names", self._doubtful_names())

    def _confused_pairs(self, validation: Validation) -> list[str]:
        guesses = validation.class_labels[validation.probabilities.argmax(dim=1)].tolist()
        truths = validation.class_labels[validation.classes].tolist()
        pairs = Counter(tuple(sorted(pair)) for pair in zip(truths, guesses, strict=True) if pair[0] != pair[1])
        return [f"{self._name(a)} and {self._name(b)} ({count})" for (a, b), count in pairs.most_common(_SHOWN)]

    def _doubtful_labels(self, validation: Validation) -> list[str]:
        best = validation.probabilities.max(dim=1)
        given = validation.probabilities.gather(1, validation.classes[:, None])[:, 0]
        doubtful = ((best.values >= _SURE_OF_ANOTHER) & (given <= _SURELY_NOT)).nonzero().flatten()
        lines = []
        for row in doubtful[given[doubtful].argsort()]:
            photo, likelier = int(validation.photos[row]), self._name(int(validation.class_labels[best.indices[row]]))
            mend = "".join(self._command("relabel", each, likelier) for each in self._ids_of_observation(photo))
            lines.append(f"{self._photo(photo)} is labelled {self._label(photo)}, but looks like {likelier}.{mend}")
        return lines

    def _ids_of_observation(self, photo: int) -> list[str]:
        references = self._bundle.references
        own, of_species = references.notes[photo], (references.labels == references.labels[photo]).nonzero().flatten()
        notes = (references.notes[at] for at in of_species.tolist()) if own.observation_id else [own]
        return [note.id for note in notes if note.observation_id == own.observation_id]

    def _near_duplicates(self) -> list[str]:
        """Pairs under different species come first: one of the two labels may be wrong."""
        references = self._bundle.references
        first_with: dict[str, int] = {}
        pairs = {(first_with.setdefault(note.digest, at), at) for at, note in enumerate(references.notes)}
        if 0 < len(references) <= _MOST_PHOTOS_COMPARED:
            pairs.update(close_pairs(references.means, copy_distance(references)))
        conflicting, agreeing = [], []
        for a, b in sorted(pair for pair in pairs if pair[0] != pair[1]):
            both = f"{self._photo(a)} and {self._photo(b)}"
            if references.labels[a] == references.labels[b]:
                agreeing.append(f"{both}, counted as one observation")
            else:
                mend = self._command("relabel", references.notes[b].id, self._label(a))
                conflicting.append(
                    f"{both}, labelled {self._label(a)} and {self._label(b)}. One label may be wrong.{mend}"
                )
        return conflicting + agreeing

    def _doubtful_names(self) -> list[str]:
        return [
            doubt.text + (self._command("merge", *map(self._name, doubt.pair)) if doubt.pair else "")
            for doubt in name_doubts(self._bundle.taxa, self._bundle.recipe.task == "fungi")
        ]

    def _command(self, verb: str, *arguments: str) -> str:
        dashes = ["--"] if any(argument.startswith("-") for argument in arguments) else []
        return f"\n    If so: {shlex.join(['wildkey', 'bundle', verb, str(self._folder), *dashes, *arguments])}"

    def _name(self, label: int) -> str:
        return self._bundle.taxa[label].species

    def _label(self, photo: int) -> str:
        return self._name(int(self._bundle.references.labels[photo]))

    def _photo(self, photo: int) -> str:
        note = self._bundle.references.notes[photo]
        return note.name or note.source or f"photo {note.id}"


def held_out_lines(fitted: Fit) -> Iterator[str]:
    if fitted.validation is not None and (figures := fitted.validation.figures()):
        yield "Held out, on {observations} observations: top-1 {top1:.3f}, top-5 {top5:.3f}.".format(**figures)
    elif fitted.validation is not None:
        yield "No species has two observations, so nothing could be held out and accuracy is unmeasured."
    if (threshold := fitted.bundle.manifest.calibration.threshold_from_plots) is not None:
        yield f"The threshold of {threshold:g} and its F1 are from before this change. `fit-threshold` renews them."


def wrote(bundle: Bundle) -> str:
    if taught := bundle.taught:
        points, photos = counted(taught.point_count, "point"), counted(len(taught.photos), "photo")
        content = f"{counted(len(bundle.taxa), 'label')} from {points} on {photos}"
    else:
        photos = f" from {counted(len(bundle.references), 'photo')}" if len(bundle.references) else ""
        content = f"{len(bundle.taxa):,} species{photos}"
    return f"Wrote {bundle.folder}, version {bundle.version}: {content}."


def _section(title: str, entries: list[str]) -> Iterator[str]:
    if entries:
        yield f"{title}:"
        yield from (line for entry in entries[:_SHOWN] for line in f"  {entry}".splitlines())
    if len(entries) > _SHOWN:
        yield f"  and {len(entries) - _SHOWN} more"
