"""Which bundles the settings ask for, and under which names."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from wildkey.base.errors import InputError
from wildkey.model.info import MANIFEST, Task
from wildkey.model.storage import WITH_STARTER, bundle_path
from wildkey.records.tasks import MODEL_OF
from wildkey.service.settings import ServiceSettings

_SWITCHED_OFF = Path("none")
_NAME_AND_BUNDLE = re.compile(r"([^=/\\]+)=(.+)")


@dataclass(frozen=True)
class Listing:
    folder: Path
    name: str | None = None  # None: the bundle's own
    task: Task | None = None  # None: the bundle's own
    found_in_folder: bool = False


def list_bundles(settings: ServiceSettings, served: Collection[Listing]) -> list[Listing]:
    """Each job's own bundle, and then the named ones. Starters are served only where none is named.

    A bundle that is `served` stays listed as long as its folder exists, even while its files are being replaced.
    """
    wanted = [task for task in MODEL_OF if getattr(settings, task) or (task in WITH_STARTER and not settings.models)]
    listings = [
        Listing(folder, task=task) for task in wanted if (folder := bundle_path(task, settings)) != _SWITCHED_OFF
    ]
    for entry in settings.models:
        if named := _NAME_AND_BUNDLE.fullmatch(entry):
            listings.append(Listing(Path(named[2].strip()).expanduser(), named[1].strip()))
        elif (alone := Listing(Path(entry))) in served or (alone.folder / MANIFEST).exists():
            listings.append(alone)
        else:
            listings += _bundles_in(Path(entry), served)
    return listings


def _bundles_in(folder: Path, served: Collection[Listing]) -> list[Listing]:
    try:
        inner = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder} isn't a bundle or a folder of bundles: {error.strerror}.") from None
    listings = [Listing(path, path.name, found_in_folder=True) for path in inner]
    return [listing for listing in listings if listing in served or (listing.folder / MANIFEST).exists()]
