"""One run: resolve the names, download what is missing, and write the two tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from wildkey.base.console import say, track
from wildkey.base.errors import PhotoError
from wildkey.base.settings import Settings
from wildkey.photos.photo import Photo
from wildkey_training.gather.checklist import Entry
from wildkey_training.gather.client import Gbif
from wildkey_training.gather.folder import NAMES_TABLE, PHOTOS_TABLE, Folder
from wildkey_training.gather.matching import Species, UnresolvedError, resolve
from wildkey_training.gather.search import Wanted, find_photos

_MANY_PHOTOS = 10_000  # from here on, the user is told what the run asks of GBIF
_MAX_FAILURES_IN_A_ROW = 20  # then a dataset's photos of this species are taken to be offline
_PHOTO_HEADINGS = (
    *("filename", "species", "observation_id"),
    *("scientific_name", "gbif_id", "genus", "family", "kingdom"),
    *("common_name", "known_poisonous", "checklist_name"),
    *("author", "license", "source", "dataset_key"),
    *("date", "latitude", "longitude", "habitat", "substrate"),
)
_NAME_HEADINGS = ("checklist_name", "status", "species", "gbif_id", "photos", "problem")


class Gathering:
    def __init__(self, gbif: Gbif, folder: Folder, wanted: Wanted) -> None:
        self._gbif, self._folder, self._wanted = gbif, folder, wanted
        self._limits = Settings.read()
        self._species: dict[str, Species] = {}
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        self._unresolved: dict[str, UnresolvedError] = {}
        self._shortfalls: dict[str, str] = {}

    def gather(self, checklist: list[Entry], kingdom: str | None) -> None:
        for entry in track(checklist, len(checklist), "Matching names"):
            self._resolve(entry, kingdom)
        shares = zip(self._species.values(), self._shares(), strict=True)
        try:
            for species, share in track(shares, len(self._species), "Gathering species"):
                self._download(species, share)
        finally:  # a stopped run still lists what it has
            self._folder.write(NAMES_TABLE, _NAME_HEADINGS, self._name_rows())
            if any(self.photo_counts()):
                self._folder.write(PHOTOS_TABLE, _PHOTO_HEADINGS, self._photo_rows())

    def photo_counts(self) -> list[int]:
        return [len(self._folder.photos_of(species, self._wanted)) for species in self._species.values()]

    def problems(self) -> list[str]:
        names = [f"{name} ({error.status}): {error}" for name, error in self._unresolved.items()]
        return names + [f"{self._species[key].name}: {cause}" for key, cause in self._shortfalls.items()]

    def _resolve(self, entry: Entry, kingdom: str | None) -> None:
        species = self._folder.species_named(entry.name, kingdom)
        if not (species and species.kingdom):
            try:
                species = resolve(self._gbif, entry.name, kingdom)
            except UnresolvedError as error:
                self._unresolved[entry.name] = error
                return
            self._folder.remember_name(entry.name, kingdom, species)
        if species.renames(entry.name):
            say(f"{entry.name} is gathered under its accepted name, {species.name}.")
        self._species.setdefault(species.gbif_id, species)
        self._entries[species.gbif_id].append(entry)

    def _shares(self) -> list[int]:
        """How many photos each species may have. Past the bound on all photos, the species share it evenly."""
        count, wanted = len(self._species), self._wanted
        total = min(count * wanted.per_species, wanted.max_photos)
        if total >= _MANY_PHOTOS:
            say(
                f"This may take {total:,} photos from GBIF's image cache, which isn't meant for bulk downloads. "
                "For larger sets, ask helpdesk@gbif.org, or take the photos from their publishers."
            )
        each, left_over = divmod(total, count or 1)
        if count and each < wanted.per_species:
            say(f"Taking about {each} photos of each species, to stay within --max-photos {wanted.max_photos}.")
        return [each + (position < left_over) for position in range(count)]

    def _download(self, species: Species, share: int) -> None:
        count = len(self._folder.photos_of(species, self._wanted))
        offers = find_photos(self._gbif, species.gbif_id, self._wanted)
        failures: list[PhotoError] = []
        failures_in_a_row: Counter[str] = Counter()
        while count < share and (offer := next(offers, None)):
            if failures_in_a_row[offer.dataset_key] >= _MAX_FAILURES_IN_A_ROW:
                continue
            try:
                if not self._folder.has_fetched(offer):
                    data = self._gbif.photo(offer.observation_id, offer.media_id)
                    photo = Photo(data, f"observation {offer.observation_id}", self._limits)
                    photo.image()  # only decoding shows that it is whole
                    count += self._folder.save(species, offer, photo)
                failures_in_a_row[offer.dataset_key] = 0
            except PhotoError as error:
                failures.append(error)
                failures_in_a_row[offer.dataset_key] += 1
        if failures and count < share:
            tally = f"{len(failures)} of its photos failed, leaving {count}"
            self._shortfalls[species.gbif_id] = f"{tally}; the last: {failures[-1]}"
        elif not count and not share:
            self._shortfalls[species.gbif_id] = "--max-photos leaves no photo for it"
        elif not count:
            self._shortfalls[species.gbif_id] = "GBIF has no field photo of it that the options allow"

    def _name_rows(self) -> Iterator[tuple[object, ...]]:
        for name, error in self._unresolved.items():
            yield name, error.status, "", "", 0, error
        for (key, species), count in zip(self._species.items(), self.photo_counts(), strict=True):
            for entry in self._entries[key]:
                status = "synonym" if species.renames(entry.name) else "accepted"
                yield entry.name, status, species.name, key, count, self._shortfalls.get(key)

    def _photo_rows(self) -> Iterator[tuple[object, ...]]:
        for key, species in self._species.items():
            entries = self._entries[key]
            taxonomy = species.scientific_name, key, species.genus, species.family, species.kingdom
            from_checklist = (
                next((entry.common_name for entry in entries if entry.common_name), None),
                any(entry.known_poisonous for entry in entries) or None,
                "; ".join(dict.fromkeys(entry.name for entry in entries)),
            )
            for photo in self._folder.photos_of(species, self._wanted):
                offer = photo.offer
                source = f"https://www.gbif.org/occurrence/{offer.observation_id}"
                credit = offer.author, offer.license, source, offer.dataset_key
                find = offer.date, offer.latitude, offer.longitude, offer.habitat, offer.substrate
                yield photo.filename, species.name, offer.observation_id, *taxonomy, *from_checklist, *credit, *find
