"""The features of each plot's labelled points, kept as working files so that refitting reads no photo."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from wildkey.model.points import PhotoPoints
from wildkey.project.photo_files import write_durably

_TENSORS = ("positions", "is_random", "features", "unlabelled")


class PointFeatures:
    """One file for each record. `method` names all else that a feature depends on, such as the backbone."""

    def __init__(self, project: Path, method: str) -> None:
        self._folder, self._method = project / "features", method
        self._in_memory: dict[int, tuple[str, PhotoPoints]] = {}

    def get(self, record: int, basis: str) -> PhotoPoints | None:
        """`basis` is the record's `cover_basis`."""
        if (held := self._in_memory.get(record)) and held[0] == basis:
            return held[1]
        try:
            tensors = load(self._path(record, basis).read_bytes())
        except (OSError, SafetensorError):
            return None
        digest, name, labels = json.loads(tensors.pop("facts").numpy().tobytes())
        self._in_memory[record] = basis, (points := PhotoPoints(digest, name, labels, **tensors))
        return points

    def put(self, record: int, basis: str, points: PhotoPoints) -> None:
        self._in_memory[record], path = (basis, points), self._path(record, basis)
        facts = bytearray(json.dumps([points.digest, points.name, points.labels]).encode())
        tensors = {name: getattr(points, name).contiguous() for name in _TENSORS}
        with suppress(OSError):  # it can be made again
            for earlier in path.parent.glob("*.safetensors"):
                earlier.unlink(missing_ok=True)
            write_durably(path, save(tensors | {"facts": torch.frombuffer(facts, dtype=torch.uint8)}))

    def _path(self, record: int, basis: str) -> Path:
        key = hashlib.sha256(f"{self._method} {basis}".encode()).hexdigest()[:16]
        return self._folder / str(record) / f"{key}.safetensors"
