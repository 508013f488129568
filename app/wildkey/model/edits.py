"""Correcting a bundle. Each edit is a function from a bundle to a bundle, which `fitting.fit` then fits anew."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from wildkey.base.errors import InputError
from wildkey.base.files import file_sha256
from wildkey.model.bundle import Bundle
from wildkey.taxonomy.checklist import Checklist
from wildkey.taxonomy.taxa import Taxa, Taxon


def find_photos(bundle: Bundle, id_or_file: str, *, with_every_box: bool = False) -> list[int]:
    """The positions of one photo among the references: several if it stands under several species.

    It is known by its content, its id, the training table's id for it, its source or the name that it had.
    A plot's photo stands for the boxes that were cut from it, if there is only one or `with_every_box`.
    """
    notes, text = bundle.references.notes, id_or_file.strip()
    if Path(text).is_file():
        digest = file_sha256(Path(text))
        found = [at for at, note in enumerate(notes) if digest in (note.digest, note.cut_from)]
    else:
        found = [at for at, note in enumerate(notes) if text.lower() == note.id or text in (note.table_id, note.source)]
        found = found or [at for at, note in enumerate(notes) if _ends_alike(note.name, text)]
    ids = list(dict.fromkeys(notes[at].id for at in found))
    if not ids or not text:
        raise InputError(f"The bundle has no photo {text!r}. `wildkey bundle list --photos` shows each one's id.")
    if len(ids) > 1 and len({notes[at].cut_from or notes[at].digest for at in found}) == 1:
        if not with_every_box:
            raise InputError(f"{len(ids)} boxes were cut from {text!r}, such as {ids[0]}. Give the id of one.")
    elif len(ids) > 1:
        raise InputError(f"{text!r} could be any of {len(ids)} photos, such as {' and '.join(ids[:2])}. Give its id.")
    return found


def remove(bundle: Bundle, *, species: Collection[int] = (), photos: Collection[int] = ()) -> Bundle:
    """Without these species, by label, and these photos, by position."""
    labels = bundle.references.labels.clone()
    labels[list(photos)] = -1
    return _tidied(remove_species(_with_references(bundle, labels), species))


def relabel_photos(bundle: Bundle, photos: Collection[int], name: str) -> Bundle:
    """The photos under another species, which may be new to the bundle."""
    taxa, labels = bundle.taxa.copy(), bundle.references.labels.clone()
    if not name.strip():
        raise InputError("The name is empty.")
    handles = {handle for taxon in taxa for handle in (taxon.wildkey_id, taxon.common_name)}
    is_known = name.strip() in handles or name.strip().startswith("wk-") or taxa.find(Taxon.named(name))
    labels[list(photos)] = taxa.label_of(name) if is_known else taxa.include(Taxon.named(name))
    return _tidied(_with_references(replace(bundle, taxa=taxa), labels))


def remove_species(bundle: Bundle, labels: Collection[int]) -> Bundle:
    return _with_taxa(bundle, *bundle.taxa.without(labels))


def rename_species(bundle: Bundle, label: int, name: str) -> Bundle:
    return replace(bundle, taxa=bundle.taxa.renamed(label, name))


def merge_species(bundle: Bundle, source: int, into: int) -> Bundle:
    return _with_taxa(bundle, *bundle.taxa.merged(source, into))


def apply_checklist(bundle: Bundle, checklist: Checklist) -> Bundle:
    """The bundle under the checklist's accepted names. Species that it calls one are merged."""
    return _with_taxa(bundle, *bundle.taxa.with_checklist(checklist))


def unknowable_species(bundle: Bundle) -> list[int]:
    """The labels of the species that no head could recognise, since they have no photo."""
    known = bundle.references.photo_counts(len(bundle.taxa)) > 0
    for head, weights in bundle.heads:
        known |= head.knows_without_photos(weights, len(bundle.taxa))
    return (~known).nonzero().flatten().tolist()


def _tidied(bundle: Bundle) -> Bundle:
    """A species that has lost its last photo goes too, as it would if the bundle were trained afresh."""
    return remove_species(bundle, unknowable_species(bundle))


def _with_taxa(bundle: Bundle, taxa: Taxa, new_labels: Sequence[int]) -> Bundle:
    """`new_labels` gives each old label's place in `taxa`, or -1 for a species that goes with its photos."""
    mapping = torch.tensor(list(new_labels), dtype=torch.long)
    weights = [head.relabelled(own, mapping) for head, own in bundle.heads]
    return replace(_with_references(bundle, mapping[bundle.references.labels]), taxa=taxa, weights=weights)


def _with_references(bundle: Bundle, labels: Tensor) -> Bundle:
    references = bundle.references.relabelled(labels)
    digests = {note.digest for note in references.notes}
    thumbnails = {digest: jpeg for digest, jpeg in bundle.thumbnails.items() if digest in digests}
    return replace(bundle, references=references, thumbnails=thumbnails)


def _ends_alike(stored: str, given: str) -> bool:
    """Whether one path is the end of the other, in any letter case and with either kind of slash."""
    ours, theirs = (f"/{path}".replace("\\", "/").casefold() for path in (stored, given))
    return bool(stored) and (ours.endswith(theirs) or theirs.endswith(ours))
