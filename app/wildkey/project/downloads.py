"""An export as one file, for a browser."""

import shutil
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from wildkey.base.errors import InputError
from wildkey.base.settings import Settings
from wildkey.model.info import Task
from wildkey.project.facts import TASK_OF, Kind
from wildkey.project.gallery import Filter
from wildkey.project.publishing import Publication
from wildkey.project.store import Project
from wildkey.records.exports.eml import Dataset
from wildkey.records.exports.guard import Guard
from wildkey.records.exports.output import PROJECT_FORMATS, Output
from wildkey.records.places import Disclosure


class _Offer(NamedTuple):
    title: str
    suffix: str
    is_several_files: bool = False


_OFFERS = {
    "csv": _Offer("Spreadsheet (CSV)", ".csv"),
    "dwca": _Offer("Darwin Core Archive, for GBIF", ".zip"),
    "inaturalist": _Offer("iNaturalist import table", ".csv"),
    "matrix": _Offer("Presence matrix", ".csv", True),
    "matrix-cover": _Offer("Cover matrix", ".csv", True),
    "matrix-frequency": _Offer("Frequency matrix", ".csv", True),
    "turboveg": _Offer("Relevé table for Turboveg", ".csv", True),
    "juice": _Offer("Relevé table for JUICE", ".csv", True),
    "pictures": _Offer("Pictures with species maps", "", True),
    "photos": _Offer("Photos without metadata, for publishing", "", True),
    "jsonl": _Offer("Saved run (JSON Lines)", ".jsonl"),
    "json": _Offer("JSON", ".json"),
    "table": _Offer("Plain text", ".txt"),
    "fungiclef": _Offer("FungiCLEF submission", ".csv"),
    "plantclef": _Offer("PlantCLEF submission", ".csv"),
}


class Format(BaseModel):
    name: str
    title: str
    suffix: str = Field(description="Of the download.")


def formats_for(task: Task) -> list[Format]:
    return [
        Format(name=name, title=offer.title, suffix=".zip" if offer.is_several_files else offer.suffix)
        for name, offer in _OFFERS.items()
        if name in PROJECT_FORMATS[task]
    ]


class Download(Filter):
    kind: Kind
    format: str = Field(description="One of the `formats` in `GET /project`.")
    coordinates: bool = Field(False, description="Include where the records were made.")
    coarsen: float | None = Field(None, description="Give coordinates only as the centres of cells this many km wide.")
    title: str | None = Field(None, description="A Darwin Core Archive's.")
    licence: str | None = Field(None, description="CC0, CC-BY or CC-BY-NC.")
    contact: str | None = Field(None, description="As `Given Surname <email>`.")
    media_url: str | None = Field(None, description="Where the files of the format `photos` will be published.")


def download_name(project: Project, content: str) -> str:
    return f"{project.name.lstrip('.')[:80]}-{content}"


def write_download(project: Project, asked: Download, scratch: Path, limits: Settings) -> Path:
    """A format of several files gives a zip file of them."""
    task, disclosure = TASK_OF[asked.kind], Disclosure(asked.coordinates, asked.coarsen)
    if asked.format not in PROJECT_FORMATS[task]:
        raise InputError(f"format: choose one of {', '.join(PROJECT_FORMATS[task])}.")
    offer, folder = _OFFERS[asked.format], scratch / download_name(project, f"{task}-{asked.format}")
    folder.mkdir()
    path = folder / f"{folder.name}{offer.suffix}"
    dataset = Dataset.read(asked.title or None, asked.licence, asked.contact, asked.media_url)
    output = Output.choose(task, asked.format, path, Guard(notes=False), dataset, disclosure, of_project=True)
    with project.reading() as database:
        Publication(project, database, asked, disclosure, limits).write(output)
    return zipped(folder) if offer.is_several_files else path


def zipped(folder: Path) -> Path:
    return Path(shutil.make_archive(str(folder), "zip", folder))
