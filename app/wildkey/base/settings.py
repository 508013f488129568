"""Settings, read from `WILDKEY_*` variables."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from wildkey.base.errors import InputError, describe_invalid


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WILDKEY_", env_ignore_empty=True)

    fungi: Path | None = None
    plants: Path | None = None
    cover: Path | None = None
    cover_backbone: str | None = None  # for a project that starts its own cover model
    cache_dir: Path = Field(default_factory=lambda: Path.home() / ".cache" / "wildkey")
    cutoff: float = Field(0.8, ge=0, le=1)

    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    precision: Literal["auto", "fp32"] = "auto"
    compile: bool = True
    gpu_decode: bool = True
    gpu_memory_gb: PositiveFloat | None = None

    max_photo_bytes: PositiveInt = 200_000_000
    max_photo_pixels: int = Field(150_000_000, gt=0, le=178_000_000)  # Pillow opens no more
    max_photos: PositiveInt = 32
    max_tiles: PositiveInt = 600
    pixel_budget: PositiveInt = 400_000_000

    @property
    def card(self) -> int:
        """The number of the GPU that `device` names, or else the first's."""
        return int(self.device.partition(":")[2] or 0)

    @classmethod
    def read(cls, **overrides: object) -> Self:
        """The environment's settings, under the overrides that aren't None."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})  # type: ignore[arg-type]
        except ValidationError as error:
            raise InputError(f"Bad setting: {describe_invalid(error)}") from None
