"""Requests to GBIF: one connection, paced, retried, and bounded in size and time.

Only the API's own address is ever called. Photos come through GBIF's image cache and no redirect is
followed, so nothing that a publisher writes in a record can send a request elsewhere.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import monotonic, sleep, time
from typing import TypeVar

import httpx2
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from wildkey import __version__
from wildkey.base.console import say
from wildkey.base.errors import InputError, PhotoError, WildkeyError

# Without this key, GBIF answers from its older backbone, which is no longer updated.
CATALOGUE_OF_LIFE = "7ddf754f-d193-4cc9-b351-99906754a03b"

MAX_BYTES = 50_000_000
MAX_SECONDS = 120
_SILENT_SECONDS = 60
_PAUSE_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 900
_ATTEMPTS = 7
_PHOTO_ATTEMPTS = 2  # a publisher's server may be gone for good


class GbifJson(BaseModel):
    """A part of GBIF's JSON."""

    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


Shape = TypeVar("Shape", bound=GbifJson)
Query = Mapping[str, str | int | Sequence[str]]


class GbifError(WildkeyError):
    """GBIF can't be used now, so the run stops."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"GBIF can't be used: {cause}. Run the command again to carry on.")


class _RequestError(Exception):
    def __init__(self, cause: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        self.is_throttled = status == 429
        self.may_pass = status is None or status in (408, 429) or status >= 500


class Gbif:
    def __init__(self, url: str, contact: str | None) -> None:
        if contact and not (contact.isascii() and contact.isprintable()):
            raise InputError("--contact takes an email or web address, without accents.")
        agent = f"wildkey/{__version__}" + (f" ({contact})" if contact else "")
        self._http = httpx2.Client(
            base_url=_web_address(url),
            headers={"User-Agent": agent},
            timeout=_SILENT_SECONDS,
            limits=httpx2.Limits(max_connections=1),
            follow_redirects=False,
        )
        self._next_turn = 0.0

    def close(self) -> None:
        self._http.close()

    def ask(self, path: str, query: Query, shape: type[Shape]) -> Shape:
        url = self._http.build_request("GET", path, params={**query, "checklistKey": CATALOGUE_OF_LIFE}).url
        try:
            return shape.model_validate_json(self._fetch(url, _ATTEMPTS))
        except _RequestError as error:
            raise GbifError(f"{url} {error}") from None
        except ValidationError:
            raise GbifError(f"{url} gave an answer in an unknown form") from None

    def photo(self, observation_id: int, media_id: str) -> bytes:
        path = f"v1/image/cache/occurrence/{observation_id}/media/{media_id}"
        try:
            return self._fetch(path, _PHOTO_ATTEMPTS)
        except _RequestError as error:
            if error.is_throttled:
                raise GbifError(f"its image cache {error}") from None
            raise PhotoError(f"observation {observation_id}", f"the image cache {error}") from None

    def _fetch(self, url: httpx2.URL | str, attempts: int) -> bytes:
        attempt = 0
        while True:
            attempt += 1
            sleep(max(0, self._next_turn - monotonic()))
            self._next_turn = monotonic() + _PAUSE_SECONDS
            try:
                return self._fetch_once(url)
            except _RequestError as error:
                if not error.may_pass or attempt >= (_ATTEMPTS if error.is_throttled else attempts):
                    raise
                wait = max(error.retry_after, 2**attempt)
                if wait > _LONGEST_WAIT_SECONDS:
                    raise GbifError(f"it asks for a pause of {wait / 60:.0f} minutes") from None
                say(f"GBIF {error}; trying again in {wait:.0f} s.")
                sleep(wait)

    def _fetch_once(self, url: httpx2.URL | str) -> bytes:
        deadline = monotonic() + MAX_SECONDS
        body = bytearray()
        try:
            with self._http.stream("GET", url) as response:
                status = response.status_code
                if status != 200:
                    wait = _seconds_until(response.headers.get("Retry-After", ""))
                    raise _RequestError(f"answered {status} {response.reason_phrase}", status, wait)
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_BYTES:
                        raise _RequestError(f"sent more than {MAX_BYTES / 1e6:g} MB", status)
                    if monotonic() > deadline:
                        raise _RequestError(f"took more than {MAX_SECONDS} s")
        except httpx2.RequestError as error:
            raise _RequestError(f"gave no whole answer ({error})") from None
        return bytes(body)


def _web_address(url: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        address = httpx2.URL(url)
        if address.scheme in ("http", "https") and address.host:
            return address
    raise InputError(f"--gbif-url takes an http:// or https:// address, not {url!r}.")


def _seconds_until(retry_after: str) -> float:
    """`Retry-After` holds seconds or a date."""
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time()
    except ValueError:
        return 0
