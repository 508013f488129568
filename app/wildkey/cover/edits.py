"""Correcting a cover bundle without its photos. Each edit gives a bundle that is fitted again."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from wildkey.base.console import some_of
from wildkey.base.errors import InputError
from wildkey.base.files import file_sha256
from wildkey.cover.estimate import taught_of
from wildkey.cover.fitting import fit_cover
from wildkey.cover.points import checked_label, label_key
from wildkey.model.bundle import Bundle
from wildkey.model.points import PhotoPoints
from wildkey.model.references import PhotoNote, photo_id


def add_points(bundle: Bundle, photos: Sequence[PhotoPoints]) -> Bundle:
    """A photo keeps its earlier points. Of two in one place the later counts, so that a table can correct a label."""
    places = {(photo.digest, *place) for photo in photos for place in photo.positions.tolist()}
    kept = [
        photo.only([(photo.digest, *place) not in places for place in photo.positions.tolist()])
        for photo in (bundle.taught.photos if bundle.taught else ())
    ]
    return _refitted(bundle, [*kept, *photos])


def rename_label(bundle: Bundle, old: str, new: str) -> Bundle:
    if label_key(new) != label_key(old) and label_key(new) in _labels(bundle):
        raise InputError(f"The model already has {new}. To join the two, use `wildkey bundle merge`.")
    return _relabelled(bundle, _key_of(bundle, old), checked_label(new.strip()))


def merge_labels(bundle: Bundle, source: str, into: str) -> Bundle:
    return _relabelled(bundle, _key_of(bundle, source), _labels(bundle)[_key_of(bundle, into)])


def remove(bundle: Bundle, *, labels: Collection[str] = (), photos: Collection[str] = ()) -> Bundle:
    """Without the points of these labels, and of these photos, each given by its id, its file or its name."""
    keys, digests = {_key_of(bundle, label) for label in labels}, {_digest_of(bundle, photo) for photo in photos}
    rest = [photo for photo in taught_of(bundle).photos if photo.digest not in digests]
    return _refitted(bundle, [photo.only([label_key(label) not in keys for label in photo.labels]) for photo in rest])


def photos_with(bundle: Bundle, label: str) -> list[PhotoNote]:
    photos = (photo for photo in taught_of(bundle).photos if label_key(label) in map(label_key, photo.labels))
    return list({photo.digest: PhotoNote(photo.digest, name=photo.name) for photo in photos}.values())


def _relabelled(bundle: Bundle, key: str, label: str) -> Bundle:
    photos = [
        replace(photo, labels=[label if label_key(each) == key else each for each in photo.labels])
        for photo in taught_of(bundle).photos
    ]
    return _refitted(bundle, photos)


def _refitted(bundle: Bundle, photos: Sequence[PhotoPoints]) -> Bundle:
    fitted = fit_cover(replace(bundle, taught=None), photos)
    if len(fitted.taxa) < 2:
        raise InputError(f"Cover needs at least two labels, but every point would be {fitted.taxa[0].species}.")
    return fitted


def _labels(bundle: Bundle) -> Mapping[str, str]:
    return {label_key(taxon.species): taxon.species for taxon in bundle.taxa}


def _key_of(bundle: Bundle, label: str) -> str:
    if label_key(label) not in (labels := _labels(bundle)):
        raise InputError(f"The model has no label {label[:80]!r}. It has: {some_of(list(labels.values()))}.")
    return label_key(label)


def _digest_of(bundle: Bundle, text: str) -> str:
    photos = taught_of(bundle).photos
    if Path(text).is_file():
        found = {photo.digest for photo in photos} & {file_sha256(Path(text))}
    else:
        name = PureWindowsPath(text).name.casefold()
        found = {
            photo.digest for photo in photos if text.lower() == photo_id(photo.digest) or name == photo.name.casefold()
        }
    if len(found) != 1:
        cause = "has several photos named" if found else "has no photo"
        raise InputError(f"The bundle {cause} {text!r}. `wildkey bundle list --photos` shows each one's id.")
    return found.pop()
