"""What every answer says about the model that gave it."""

from typing import Literal

from pydantic import BaseModel, Field

Task = Literal["fungi", "plants", "cover"]

MANIFEST = "bundle.json"  # the file that makes a folder a bundle
LOCK = ".lock"  # held while a bundle is changed or copied


class ModelInfo(BaseModel):
    name: str = Field(description="The bundle's name.")
    version: str = Field(description="Changes whenever the bundle's content does.")
    species_count: int
    demonstration: bool = Field(description="True for a starter bundle, which knows few species.")


class RegionalReport(BaseModel):
    species_count: int = Field(description="How many of the model's species are on the list.")
    unknown_names: list[str] = Field(description="The first 20 names on the list that the model doesn't know.")
    unknown_count: int | None = Field(None, description="How many such names there are in all.")
    fingerprint: str | None = Field(None, description="The same for lists that allow the same species of one model.")
