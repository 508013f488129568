"""The options with which commands read saved records, and write records."""

import io
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from uuid import UUID

import typer

from wildkey.base.console import say
from wildkey.base.errors import InputError

if TYPE_CHECKING:
    from wildkey.model.info import Task
    from wildkey.records.exports.output import Output

RunsOrProject = Annotated[
    list[Path], typer.Argument(metavar="RUN...|PROJECT", help="Saved runs, or a project's folder.", show_default=False)
]
Title = Annotated[str | None, typer.Option("--title", help="A Darwin Core Archive's title.")]
Licence = Annotated[
    str | None, typer.Option("--licence", "--license", help="An archive's licence: CC0, CC-BY or CC-BY-NC.")
]
Contact = Annotated[str | None, typer.Option("--contact", help="The archive's author, as 'Given Surname <email>'.")]

COVER_FORMATS = (
    "table, json, jsonl, csv, dwca, inaturalist, matrix, matrix-cover, matrix-frequency, turboveg, juice or pictures."
)
PLOT_FORMATS = COVER_FORMATS.replace(" or pictures", ", pictures or plantclef")
FUNGI_FORMATS = "table, json, jsonl, csv, dwca, inaturalist or fungiclef."


def choose_output(
    context: typer.Context,
    task: "Task",
    out: Path | None,
    inputs: list[Path],
    checked: Collection[UUID | None] = (),
    *,
    of_project: bool = False,
) -> "Output":
    """From the command's options `format`, `replace`, `coordinates`, `title`, `licence` and `contact`."""
    from wildkey.records.exports.eml import Dataset
    from wildkey.records.exports.guard import Guard
    from wildkey.records.exports.output import FORMATS_WITH_PLACES, Output
    from wildkey.records.places import Disclosure

    given = context.params
    dataset = Dataset.read(given["title"], given["licence"], given["contact"], given.get("media_url"))
    guard, disclosure = Guard(inputs, checked, given["replace"]), Disclosure(given["coordinates"], given.get("coarsen"))
    output = Output.choose(task, given["format"], out, guard, dataset, disclosure, of_project=of_project)
    formats_that_use: dict[str, tuple[str, ...]] = {
        **dict.fromkeys(("title", "licence", "contact", "media_url"), ("dwca",)),
        **dict.fromkeys(("coordinates", "coarsen"), FORMATS_WITH_PLACES),
        "previews": ("json", "jsonl", "pictures"),
    }
    for option, formats in formats_that_use.items():
        if given.get(option) and output.format not in formats:
            say(f"--{option.replace('_', '-')} has no effect on the format {output.format}.")
    if out is None:
        print_as_utf8()
    return output


def project_among(sources: list[Path]) -> Path | None:
    """The project's folder, or None if the sources are runs."""
    from wildkey.photos.finding import PROJECT_FILE

    if not any(source.is_dir() or source.name == PROJECT_FILE for source in sources):
        return None
    if len(sources) > 1:
        raise InputError("Give one project, or saved runs. `wildkey project import` brings runs into a project.")
    return sources[0] if sources[0].is_dir() else sources[0].parent


def print_as_utf8() -> None:
    """A piped result must open again, whatever the system's encoding."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
