"""Finding a species' openly licensed field photos."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from wildkey.records.licences import holder_in, open_licence
from wildkey_training.gather.client import Gbif, GbifJson, Query

_PAGE_SIZE = 300  # the most that GBIF gives
_MAX_OFFSET = 10_000  # GBIF restricts clients that page deeper
# A day, or the first day of a range within one month. A time may follow it.
_EVENT_DAY = re.compile(r"(?P<day>(?P<month>\d{4}-\d\d)-\d\d)[^/]*(/(?P=month).*)?")
# Darwin Core has no term for it, so publishers put it in dynamicProperties, as JSON or as key=value.
_SUBSTRATE = re.compile(r"""\bsubstrate"?\s*[:=]\s*(?:"([^"]*)"|(?!null\b)([^\s";|,{}\[][^";|,}]*))""", re.IGNORECASE)


@dataclass(frozen=True)
class Offer:
    """A photo that GBIF lists."""

    media_id: str
    observation_id: int
    dataset_key: str
    country: str
    author: str
    license: str
    is_non_commercial: bool
    date: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    habitat: str | None = None
    substrate: str | None = None


@dataclass(frozen=True)
class Wanted:
    per_species: int
    countries: Sequence[str]
    non_commercial: bool
    max_photos: int

    def allows(self, offer: Offer) -> bool:
        is_in_region = not self.countries or offer.country in self.countries
        return is_in_region and (self.non_commercial or not offer.is_non_commercial)


class _Media(GbifJson):
    type: str | None = None
    identifier: str | None = None
    license: str | None = None
    creator: str | None = None
    rights_holder: str | None = None


class _Occurrence(GbifJson):
    key: int
    dataset_key: str = ""
    country_code: str | None = None
    license: str | None = None
    recorded_by: str | None = None
    event_date: str | None = None
    decimal_latitude: float | None = None
    decimal_longitude: float | None = None
    habitat: str | None = None
    dynamic_properties: str | None = None
    media: tuple[_Media, ...] = ()

    def offers(self) -> Iterator[Offer]:
        record_licence = open_licence(self.license or "")
        day, substrate = _EVENT_DAY.fullmatch(self.event_date or ""), _SUBSTRATE.search(self.dynamic_properties or "")
        for media in self.media:
            licence = open_licence(media.license or "")
            credited = media.creator or media.rights_holder or holder_in(media.license or "") or self.recorded_by
            author = " ".join((credited or "").split())
            if media.type != "StillImage" or not (media.identifier and licence and record_licence):
                continue
            if author or "BY" not in licence:
                yield Offer(
                    media_id=hashlib.md5(media.identifier.encode(), usedforsecurity=False).hexdigest(),
                    observation_id=self.key,
                    dataset_key=self.dataset_key,
                    country=self.country_code or "",
                    author=author,
                    license=licence,
                    is_non_commercial="-NC" in licence or "-NC" in record_licence,
                    date=day["day"] if day else None,
                    latitude=self.decimal_latitude,
                    longitude=self.decimal_longitude,
                    habitat=self.habitat,
                    substrate=substrate[1] or substrate[2] if substrate else None,
                )


class _Page(GbifJson):
    end_of_records: bool
    results: list[_Occurrence]


def find_photos(gbif: Gbif, gbif_id: str, wanted: Wanted) -> Iterator[Offer]:
    """Every observation's first photo, then the second ones, and so on. Pages are fetched as needed."""
    later_photos = []
    for occurrence in _occurrences(gbif, gbif_id, wanted):
        offers = list(filter(wanted.allows, occurrence.offers()))
        yield from offers[:1]
        later_photos.append(offers[1:])
    yield from filter(None, chain.from_iterable(zip_longest(*later_photos)))


def _occurrences(gbif: Gbif, gbif_id: str, wanted: Wanted) -> Iterator[_Occurrence]:
    query: Query = {
        "taxonKey": gbif_id,
        "basisOfRecord": "HUMAN_OBSERVATION",
        "occurrenceStatus": "PRESENT",
        "mediaType": "StillImage",
        "license": ["CC0_1_0", "CC_BY_4_0", *(["CC_BY_NC_4_0"] if wanted.non_commercial else [])],
        "country": wanted.countries,
        "limit": _PAGE_SIZE,
    }
    offset = 0
    while offset < _MAX_OFFSET:
        page = gbif.ask("v1/occurrence/search", {**query, "offset": offset}, _Page)
        yield from page.results
        if page.end_of_records or not page.results:
            return
        offset += len(page.results)
