"""What every job's options share. HTTP, the command line and Python all build the same typed object."""

from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema, field_validator

from wildkey.base.errors import InputError, describe_invalid
from wildkey.photos.regions import Point, parse_corners


def as_typed(value: object) -> str | None:
    """The text of an option that was typed, perhaps several times, in a query or on the command line."""
    parts = value if isinstance(value, list | tuple) and value else [value]
    return ",".join(map(str, parts)) if all(isinstance(part, str) for part in parts) else None


def _read_corners(value: object) -> object:
    if (text := as_typed(value)) is None:
        return value
    return parse_corners(text) if text else None


Corners = Annotated[tuple[Point, ...] | None, BeforeValidator(_read_corners), WithJsonSchema({"type": "string"})]


class BaseOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def of(cls, **chosen: object) -> Self:
        """The options, with a mistake as an `InputError`."""
        try:
            return cls.model_validate(chosen)
        except ValidationError as error:
            raise InputError(describe_invalid(error)) from None


class Options(BaseOptions):
    """For the jobs that name species."""

    species: tuple[str, ...] | None = Field(None, description="A regional list. Only these are candidates.")

    @field_validator("species", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, names: object) -> object:
        return (names,) if isinstance(names, str) else names
