"""A bundle: everything that a model knows, as an immutable value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from wildkey import __version__
from wildkey.engine.embedder import BackboneSource
from wildkey.engine.weights import BackbonePin
from wildkey.model.heads.base import Head, Weights
from wildkey.model.info import ModelInfo
from wildkey.model.name_vectors import NameVectors
from wildkey.model.points import Taught
from wildkey.model.recipe import Recipe
from wildkey.model.references import References
from wildkey.taxonomy.taxa import Taxa

FORMAT = 2


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Calibration(_Frozen):
    """Cut-offs that were fitted on held-out training photos, or on labelled plots."""

    familiarity: float | None = None
    threshold: float | None = None
    threshold_from_plots: float | None = None


class StoredFile(_Frozen):
    path: str = Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)?$")
    sha256: str


class Manifest(_Frozen):
    """`bundle.json`."""

    format: int = FORMAT
    written_by: str = f"wildkey {__version__}"
    name: str = ""
    demonstration: bool = False
    recipe: Recipe
    seed: int = 0
    backbones: list[BackbonePin]
    calibration: Calibration = Calibration()
    validation: dict[str, float] = {}
    credits: list[str] = []
    files: dict[str, StoredFile] = {}


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    taxa: Taxa = field(default_factory=Taxa)
    weights: Sequence[Weights] = ()  # one for each of the recipe's heads
    references: References = field(default_factory=References)
    thumbnails: Mapping[str, bytes] = field(default_factory=dict)  # JPEGs, by their photo's digest
    names: NameVectors | None = None  # for a names head
    taught: Taught | None = None  # for cover
    index: Path | None = None  # a search index over the references
    backbone_folders: Sequence[Path | None] = ()  # None for a backbone that comes from the hub
    # Where it is stored, and the hash of what is stored there.
    folder: Path | None = None
    version: str = ""

    @property
    def recipe(self) -> Recipe:
        return self.manifest.recipe

    @property
    def heads(self) -> list[tuple[Head, Weights]]:
        """Each head with what it has learned, which is nothing before the first fit."""
        return list(zip(self.recipe.heads, self.weights or [{} for _ in self.recipe.heads], strict=True))

    @property
    def info(self) -> ModelInfo:
        return ModelInfo(
            name=self.manifest.name,
            version=self.version,
            species_count=len(self.taxa),
            demonstration=self.manifest.demonstration,
        )

    @property
    def backbone_sources(self) -> list[BackboneSource]:
        return list(zip(self.manifest.backbones, self.backbone_folders, strict=True))

    @property
    def vector_sources(self) -> list[BackboneSource]:
        """The backbones that give photos' vectors: those of the first head that has learned anything."""
        if (head := next((head for head, weights in self.heads if weights), None)) is None:
            return self.backbone_sources
        return [self.backbone_sources[backbone] for backbone in self.recipe.features_of(head).backbones]

    def flagged_taxa(self) -> Taxa:
        """Fungi are flagged from today's list of poisons, whenever the bundle was made."""
        return self.taxa.with_known_poisons() if self.recipe.task == "fungi" else self.taxa

    def with_manifest(self, **changes: object) -> Self:
        """A bundle that differs in these fields of its manifest, and so isn't stored anywhere yet."""
        return replace(self, manifest=self.manifest.model_copy(update=changes), folder=None, version="")

    def with_calibration(self, **changes: float | None) -> Self:
        return self.with_manifest(calibration=self.manifest.calibration.model_copy(update=changes))
