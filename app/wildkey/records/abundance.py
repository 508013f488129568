"""How much of a plot a species covers, as a person or a cover model gave it."""

from typing import Literal

from pydantic import BaseModel, Field

from wildkey.base.errors import InputError
from wildkey.tables.cover import BRAUN_BLANQUET, parse_cover_range
from wildkey.taxonomy.taxa import Taxon

Source = Literal["person", "model"]
Scale = Literal["percent", "braun-blanquet"]

_LONGEST_ENTRY = 40


class Abundance(BaseModel):
    percent: float = Field(ge=0, le=100, description="For a code or a range, the value that stands for it.")
    low: float = Field(ge=0, le=100, description="With `high`: a code's or a typed range, or a model's 90% interval.")
    high: float = Field(ge=0, le=100)
    code: str | None = Field(None, description="The Braun-Blanquet code, where a person gave one.")
    source: Source = "person"

    def __str__(self) -> str:
        """A person's value is spelled so that `parse_abundance` reads it again."""
        if self.source == "model":
            return f"{self.percent:.1f}% ({self.low:.1f} to {self.high:.1f})"
        if self.code or self.low == self.high:
            return self.code or f"{self.percent:g}%"
        return f"{self.low:g}-{self.high:g}%" if self.low else f"<{self.high:g}%"


class GivenAbundance(BaseModel):
    taxon: Taxon
    abundance: Abundance
    by: str | None = Field(None, description="The person's name.")


def parse_abundance(text: str, scale: Scale | None = None) -> Abundance:
    """What a person typed for a species that is there, such as `12,5`, `<1%`, `5-10`, `+` or `2a`.

    `scale` settles only what could be either, such as `3`. `3%` and `2a` mean the same on both scales.
    """
    shown = repr(text[:_LONGEST_ENTRY])
    as_percent, as_code = (parse_cover_range(text[:_LONGEST_ENTRY], codes=codes) for codes in (False, True))
    if as_percent is None or as_code is None or len(text.strip()) > _LONGEST_ENTRY:
        raise InputError(
            f"{shown} isn't a cover. Give a percentage up to 100, or one of the Braun-Blanquet codes "
            f"{', '.join(BRAUN_BLANQUET)}."
        )
    if not as_percent.high:
        raise InputError(f"A cover of {shown} means that the species isn't there. Take it off the list instead.")
    if scale is None and as_percent != as_code:
        raise InputError(f"{shown} may be a percentage or a Braun-Blanquet code. Choose the scale, or add a % sign.")
    cover = as_code if scale == "braun-blanquet" else as_percent
    if scale == "braun-blanquet" and not cover.code and "%" not in text:
        raise InputError(f"{shown} isn't a Braun-Blanquet code. For a percentage, add a % sign.")
    return Abundance(**cover._asdict())
