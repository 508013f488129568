"""`wildkey export`: saved runs or a project's records, in another format."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wildkey.base.console import counted, say
from wildkey.base.errors import InputError
from wildkey.cli.options import Coordinates, Out, ReplaceOutput
from wildkey.cli.outputs import Contact, Licence, RunsOrProject, Title, choose_output, project_among

if TYPE_CHECKING:
    from wildkey.model.info import Task
    from wildkey.records.places import Disclosure
    from wildkey.taxonomy.taxa import Taxa


class TaskName(StrEnum):
    FUNGI = "fungi"
    PLANTS = "plants"


def export(
    context: typer.Context,
    sources: RunsOrProject,
    out: Out = None,
    format: Annotated[
        str | None, typer.Option(help="Any format of `identify`, `survey` or `cover`, or a project's photos.")
    ] = None,
    bundle: Annotated[
        Path | None, typer.Option("--bundle", "-b", help="Use this bundle's present names and its checklist.")
    ] = None,
    task: Annotated[TaskName | None, typer.Option(help="For a project that holds both specimens and plots.")] = None,
    checked: Annotated[bool, typer.Option("--checked", help="Only the records that a person checked.")] = False,
    coordinates: Coordinates = False,
    coarsen: Annotated[
        float | None, typer.Option(metavar="KM", help="Give coordinates only as the centres of cells this wide.")
    ] = None,
    title: Title = None,
    licence: Licence = None,
    contact: Contact = None,
    media_url: Annotated[str | None, typer.Option(help="Where a project's photos will be published.")] = None,
    replace: ReplaceOutput = False,
) -> None:
    """Write saved runs, or a project's records, in another format."""
    from wildkey.records.places import Disclosure

    disclosure = Disclosure(coordinates, coarsen)
    if project := project_among(sources):
        _export_project(context, project, out, bundle, disclosure)
    else:
        _export_runs(context, sources, out, bundle, disclosure)


def _export_project(
    context: typer.Context, folder: Path, out: Path | None, bundle: Path | None, disclosure: "Disclosure"
) -> None:
    from wildkey.base.settings import Settings
    from wildkey.project.facts import KIND_OF, TASK_OF
    from wildkey.project.gallery import Filter
    from wildkey.project.publishing import Publication, kind_to_export
    from wildkey.project.store import Project

    project, given = Project(folder), context.params
    with project.reading() as database:
        kind = kind_to_export(database, KIND_OF.get(given["task"]), given["format"])
        chosen = Filter(kind=kind, status="checked" if given["checked"] else None)
        publication = Publication(project, database, chosen, disclosure, Settings.read())
        output = choose_output(context, TASK_OF[kind], out, [], publication.checked_uids(), of_project=True)
        count = publication.write(output, _taxa_of(bundle, TASK_OF[kind]) if bundle else None)
    say(f"Exported {counted(count, 'record')}.")


def _export_runs(
    context: typer.Context, runs: list[Path], out: Path | None, bundle: Path | None, disclosure: "Disclosure"
) -> None:
    from wildkey.records.exports.output import SAVED_RUN_FORMATS, SUBMISSION_FORMATS
    from wildkey.records.record import Record
    from wildkey.records.saved_run import SavedRun
    from wildkey.records.species_names import SpeciesNames

    saved = SavedRun(*runs)
    output = choose_output(context, saved.task, out, runs, saved.checked)
    for option in ("task", "media_url"):
        if context.params[option]:
            say(f"--{option.replace('_', '-')} has no effect: it is for a project.")
    if context.params["checked"] and not saved.checked:
        raise InputError(f"{saved.name} holds no checked records.")
    if (disclosure.coordinates or disclosure.coarsen) and not saved.has_coordinates:
        say("--coordinates has no effect: this run holds none. Give it to the command that makes the run too.")
    records: Iterable[Record] = map(disclosure.apply_to_run, saved)
    if context.params["checked"]:
        records = (record for record in records if record.checked is not None)
    if output.format not in SAVED_RUN_FORMATS:
        taxa = _taxa_of(bundle, saved.task) if bundle else None
        records = map(SpeciesNames(saved.taxa, taxa, keep_classes=output.format in SUBMISSION_FORMATS).apply, records)
    elif bundle:
        say(f"--bundle has no effect on the format {output.format}, which keeps the names as they were saved.")
    output.write(records, saved.user_columns)


def _taxa_of(bundle: Path, task: "Task") -> "Taxa":
    from wildkey.model.storage import open_bundle  # imports torch, which an export needs for nothing else

    return open_bundle(bundle, None if task == "cover" else task).taxa
