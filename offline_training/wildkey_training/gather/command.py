"""The `gather` command. It imports its working parts when it runs, so that `--help` is quick."""

import re
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from wildkey.base.console import finish, say
from wildkey.base.errors import InputError
from wildkey.cli.options import Encoding, Sheet
from wildkey.tables import TableOptions


class Kingdom(StrEnum):
    FUNGI = "fungi"
    PLANTS = "plants"


_LATIN = {Kingdom.FUNGI: "Fungi", Kingdom.PLANTS: "Plantae"}


def gather(
    checklist: Annotated[Path, typer.Argument(help="One name a line, or a table with a species column.")],
    out: Annotated[Path, typer.Option(help="The folder for the photos. Use it again to carry on.")],
    per_species: Annotated[int, typer.Option(min=1, help="The most photos of each species.")] = 50,
    max_photos: Annotated[int, typer.Option(min=1, help="The most photos in all, to spare GBIF's cache.")] = 50_000,
    kingdom: Annotated[Kingdom | None, typer.Option(help="Match names only in this kingdom.")] = None,
    country: Annotated[
        list[str] | None, typer.Option(help="Only photos taken here: a code such as DK or GB. Repeatable.")
    ] = None,
    non_commercial: Annotated[
        bool, typer.Option("--non-commercial", help="Also take CC BY-NC and CC BY-NC-SA photos.")
    ] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
    contact: Annotated[
        str | None, typer.Option(envvar="WILDKEY_CONTACT", help="An email address, for GBIF to reach you.")
    ] = None,
    gbif_url: Annotated[
        str, typer.Option(envvar="WILDKEY_GBIF_URL", help="The address of GBIF's API.")
    ] = "https://api.gbif.org",
) -> None:
    """Download openly licensed field photos of a checklist's species from GBIF, ready for training."""
    from wildkey.taxonomy.checklist import Checklist
    from wildkey_training.gather.checklist import entries_of
    from wildkey_training.gather.client import Gbif
    from wildkey_training.gather.folder import NAMES_TABLE, PHOTOS_TABLE, open_folder
    from wildkey_training.gather.run import Gathering
    from wildkey_training.gather.search import Wanted

    wanted = Wanted(per_species, [_country_code(code) for code in country or ()], non_commercial, max_photos)
    entries = entries_of(Checklist.read(checklist, TableOptions(encoding=encoding, sheet=sheet)))
    with closing(Gbif(gbif_url, contact)) as gbif, open_folder(out) as folder:
        run = Gathering(gbif, folder, wanted)
        run.gather(entries, _LATIN[kingdom] if kingdom else None)
    counts = [count for count in run.photo_counts() if count]
    if not counts:
        for problem in run.problems():
            say(f"Skipped {problem}")
        raise InputError(f"No photos were gathered; {out / NAMES_TABLE} says why.")
    if few := sum(count < per_species for count in counts):
        say(f"Species with fewer than {per_species} photos: {few}. See {out / NAMES_TABLE}.")
    finish(f"{out / PHOTOS_TABLE} lists {sum(counts)} photos of {len(counts)} species.", run.problems())


def _country_code(code: str) -> str:
    code = code.upper()
    if code == "UK" or not re.fullmatch("[A-Z]{2}", code):
        raise InputError(f"--country takes one two-letter ISO code, such as DK or GB, not {code!r}.")
    return code
