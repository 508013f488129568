"""An export as one file, for a browser."""

import shutil
from pathlib import Path

from pydantic import BaseModel, Field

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

_TITLES_AND_SUFFIXES = {
    "csv": ("Spreadsheet (CSV)", ".csv"),
    "dwca": ("Darwin Core Archive, for GBIF", ".zip"),
    "inaturalist": ("iNaturalist import table", ".csv"),
    "matrix": ("Plot-by-species matrix", ".csv"),
    "pictures": ("Pictures with species maps", ""),
    "photos": ("Photos without metadata, for publishing", ""),
    "jsonl": ("Saved run (JSON Lines)", ".jsonl"),
    "json": ("JSON", ".json"),
    "table": ("Plain text", ".txt"),
    "fungiclef": ("FungiCLEF submission", ".csv"),
    "plantclef": ("PlantCLEF submission", ".csv"),
}
_OF_SEVERAL_FILES = ("matrix", "pictures", "photos")


class Format(BaseModel):
    name: str
    title: str
    suffix: str = Field(description="Of the download.")


def formats_for(task: Task) -> list[Format]:
    return [
        Format(name=name, title=title, suffix=".zip" if name in _OF_SEVERAL_FILES else suffix)
        for name, (title, suffix) in _TITLES_AND_SUFFIXES.items()
        if name in PROJECT_FORMATS[task]
    ]


class Download(Filter):
    kind: Kind
    format: str = Field(pattern=r"^[a-z]{1,20}$", description="One of the `formats` in `GET /project`.")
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
    stem = download_name(project, f"{TASK_OF[asked.kind]}-{asked.format}")
    path = scratch / "files" / f"{stem}{_TITLES_AND_SUFFIXES.get(asked.format, ('', ''))[1]}"
    dataset = Dataset.read(asked.title or None, asked.licence, asked.contact, asked.media_url)
    output = Output.choose(TASK_OF[asked.kind], asked.format, path, Guard(notes=False), dataset, of_project=True)
    with project.reading() as database:
        Publication(project, database, asked, Disclosure(asked.coordinates, asked.coarsen), limits).write(output)
    if asked.format not in _OF_SEVERAL_FILES:
        return path
    path.parent.mkdir(exist_ok=True)
    return Path(shutil.make_archive(str(scratch / stem), "zip", path.parent))
