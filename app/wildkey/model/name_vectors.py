"""Species' names as a text-image model sees them. A bundle stores them, so that serving needs no text tower."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from wildkey.taxonomy.taxa import Taxon


@dataclass(frozen=True)
class NameVectors:
    """One row for each of the bundle's species, in label order, and then one for each of the `others`."""

    names: Sequence[str]  # what each row was computed from
    vectors: Tensor  # [rows, dimensions]: unit vectors in fp16
    commonness_ranks: Tensor  # [rows]: from 1, among the bundle's species or else on Wildkey's general list
    others: Sequence[Taxon]  # species that the bundle lacks, then plain words such as "a plant", which aren't taxa
    typical_photo: Tensor | None = None  # [dimensions]: the mean unit vector of the starter's photos

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    @property
    def species(self) -> int:
        return len(self.names) - len(self.others)
