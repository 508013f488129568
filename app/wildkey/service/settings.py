"""The service's own settings, read from `WILDKEY_*` variables."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import NoDecode

from wildkey.base.settings import Settings

MAX_WORKERS = 64


def _split_at_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _split_into_words(value: object) -> object:
    return value.replace(",", " ").lower().split() if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_into_words)]


class ServiceSettings(Settings):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    published_host: str | None = None  # the address at which others reach it, where that isn't `host`
    root_path: str = ""
    workers: int = Field(1, ge=1, le=MAX_WORKERS)
    models: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_at_commas)] = ()
    project: Path | None = None

    api_key: SecretStr | None = None
    keys_file: Path | None = None
    allowed_hosts: Words = ()
    cors_origins: Words = ()

    max_body_bytes: PositiveInt = 400_000_000
    max_requests: PositiveInt = 64
    upload_timeout: PositiveFloat = 20.0

    @property
    def needs_key(self) -> bool:
        return self.api_key is not None or self.keys_file is not None

    @property
    def origins(self) -> list[str]:
        """The CORS origins, as browsers write them."""
        return [origin.rstrip("/") for origin in self.cors_origins]
