"""A bundle's parts as files, and back. docs/bundles.md describes them."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path

import torch
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json
from safetensors.torch import load_file, save_file
from torch import Tensor

from wildkey.base.files import file_sha256
from wildkey.engine.weights import BackbonePin
from wildkey.model import format_1
from wildkey.model.bundle import Bundle, Manifest, StoredFile
from wildkey.model.name_vectors import NameVectors
from wildkey.model.points import CoverWeights, PhotoPoints, Taught
from wildkey.model.references import Embeddings, PhotoNote, References
from wildkey.taxonomy.checklist import Checklist
from wildkey.taxonomy.taxa import Taxa, Taxon

ROLES = "species checklist heads references views photos thumbnails names others points cover index backbone".split()
HASH_DIGITS_IN_NAME = 12

_SPECIES = TypeAdapter(list[Taxon])


def read_parts(manifest: Manifest, paths: Mapping[str, Path]) -> Bundle:
    """The bundle in the files at `paths`, by role. A role that is needed and missing raises KeyError."""
    weights = _numbered_parts(_read_tensors(paths["heads"]), len(manifest.recipe.heads))
    checklist = Checklist.from_json(paths["checklist"].read_bytes()) if "checklist" in paths else None
    taxa = Taxa(_SPECIES.validate_json(paths["species"].read_bytes()), checklist)
    references = References()
    if "references" in paths:
        notes, tensors = _read_notes(paths["photos"]), _read_tensors(paths["references"])
        if manifest.format == 1:
            references = format_1.references(manifest.recipe, tensors, notes)
        else:
            tensors |= load_file(paths["views"])  # mapped, since only fitting reads them
            references = _references(tensors, notes, len(manifest.recipe.feature_sets))
    if manifest.format == 1:
        weights = format_1.weights(manifest.recipe, weights, references)
    jpegs = _read_tensors(paths["thumbnails"]) if "thumbnails" in paths else {}
    return Bundle(
        manifest,
        taxa,
        weights,
        references,
        thumbnails={digest: jpeg.numpy().tobytes() for digest, jpeg in jpegs.items()},
        names=_read_names(paths, taxa) if "names" in paths else None,
        taught=_read_taught(paths) if manifest.recipe.cover else None,
        index=paths.get("index"),
        backbone_folders=[
            None if pin.revision else paths[f"{_backbone_folder(pin)}/{next(iter(pin.files))}"].parent
            for pin in manifest.backbones
        ],
    )


def write_parts(bundle: Bundle, folder: Path) -> dict[str, StoredFile]:
    """Write every file but the manifest, each named after its content. Returns them by role."""
    files: dict[str, StoredFile] = {}

    def add(role: str, suffix: str, write: Callable[[Path], object]) -> None:
        write(path := folder / role)
        path.chmod(folder.stat().st_mode & 0o666)  # safetensors would keep it from other users
        digest = file_sha256(path)
        named = path.rename(folder / f"{role}-{digest[:HASH_DIGITS_IN_NAME]}.{suffix}")
        files[role] = StoredFile(path=named.name, sha256=digest)

    def add_json(role: str, content: bytes) -> None:
        add(role, "json", lambda path: path.write_bytes(content))

    def add_tensors(role: str, tensors: Mapping[str, Tensor]) -> None:
        dense = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
        add(role, "safetensors", lambda path: save_file(dense, path))

    add_json("species", _SPECIES.dump_json(list(bundle.taxa), indent=1, exclude_defaults=True))
    if bundle.taxa.checklist is not None:
        add_json("checklist", bundle.taxa.checklist.to_json())
    add_tensors("heads", _numbered_keys(bundle.weights))
    if len(references := bundle.references):
        parts = [_embedding_tensors(each) for each in references.embeddings]
        add_tensors("views", _numbered_keys([{"views": part.pop("views")} for part in parts]))
        add_tensors("references", {"labels": references.labels} | _numbered_keys(parts))
        add_json("photos", to_json(dict(zip(PhotoNote._fields, zip(*references.notes, strict=True), strict=True))))
    if jpegs := bundle.thumbnails.items():
        add_tensors("thumbnails", {key: torch.frombuffer(bytearray(jpeg), dtype=torch.uint8) for key, jpeg in jpegs})
    if names := bundle.names:
        add_tensors("names", names.tensors)
        add_json("others", _SPECIES.dump_json(list(names.others), exclude_defaults=True))
    if taught := bundle.taught:
        add_json("photos", to_json([[photo.digest, photo.name, photo.labels] for photo in taught.photos]))
        add_tensors("points", _numbered_keys([_tensors_of(photo) for photo in taught.photos]))
        add_tensors("cover", _tensors_of(taught.weights))
    if index := bundle.index:
        add("index", "faiss", lambda path: shutil.copyfile(index, path))
    for pin, source in bundle.backbone_sources:
        if source is not None and pin.revision is None:
            (folder / _backbone_folder(pin)).mkdir(exist_ok=True)
            for name, digest in pin.files.items():
                relative = f"{_backbone_folder(pin)}/{name}"
                shutil.copyfile(source / name, folder / relative)
                files[relative] = StoredFile(path=relative, sha256=digest)
    return files


def _read_tensors(path: Path) -> dict[str, Tensor]:
    """Read, not mapped: a running service must not see the file change."""
    return load_file(path, backend="pread")


def _read_notes(path: Path) -> list[PhotoNote]:
    """The file has a list for each fact. Format 1 has only the first few."""
    columns = from_json(path.read_bytes())
    stored = [columns[name] for name in PhotoNote._fields if name in columns]
    return [PhotoNote(*facts) for facts in zip(*stored, strict=True)]


def _read_names(paths: Mapping[str, Path], taxa: Taxa) -> NameVectors:
    others = _SPECIES.validate_json(paths["others"].read_bytes())
    return NameVectors([taxon.species for taxon in (*taxa, *others)], others=others, **_read_tensors(paths["names"]))


def _read_taught(paths: Mapping[str, Path]) -> Taught:
    facts = from_json(paths["photos"].read_bytes())
    tensors = _numbered_parts(_read_tensors(paths["points"]), len(facts))
    photos = [
        PhotoPoints(digest, name, labels, **own) for (digest, name, labels), own in zip(facts, tensors, strict=True)
    ]
    return Taught(photos, CoverWeights(**_read_tensors(paths["cover"])))


def _tensors_of(value: PhotoPoints | CoverWeights) -> dict[str, Tensor]:
    return {name: part.clone() for name, part in vars(value).items() if isinstance(part, Tensor)}


def _references(tensors: dict[str, Tensor], notes: list[PhotoNote], feature_sets: int) -> References:
    labels, embeddings = tensors.pop("labels"), []
    for part in _numbered_parts(tensors, feature_sets):
        older_photos = int(part.pop("older_photos"))
        embeddings.append(Embeddings(**part, older_photos=older_photos))
    return References(labels, notes, embeddings)


def _embedding_tensors(embeddings: Embeddings) -> dict[str, Tensor]:
    values = {each.name: getattr(embeddings, each.name) for each in fields(embeddings)}
    return {name: torch.as_tensor(value) for name, value in values.items() if value is not None}


def _numbered_keys(parts: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    return {f"{at}.{name}": tensor for at, part in enumerate(parts) for name, tensor in part.items()}


def _numbered_parts(tensors: Mapping[str, Tensor], count: int) -> list[dict[str, Tensor]]:
    parts: list[dict[str, Tensor]] = [{} for _ in range(count)]
    for key, tensor in tensors.items():
        position, _, name = key.partition(".")
        parts[int(position)][name] = tensor
    return parts


def _backbone_folder(pin: BackbonePin) -> str:
    return f"backbone-{pin.fingerprint[:HASH_DIGITS_IN_NAME]}"
