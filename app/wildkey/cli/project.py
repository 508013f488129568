"""`wildkey project`: looking after a project without its web page."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TextIO

import typer

from wildkey.base.console import counted, finish, say, track
from wildkey.cli.options import Device, Encoding, Out, ReplaceOutput, Sheet

app = typer.Typer(
    name="project", help="Look after a project: stored records and people's checks.", no_args_is_help=True
)

Folder = Annotated[Path, typer.Argument(metavar="PROJECT", show_default=False)]
By = Annotated[str, typer.Option("--by", help="The person's name, for the project's history.")]


@app.command()
def status(folder: Folder, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Count a project's records."""
    from pydantic_core import to_json

    from wildkey.project.facts import TASK_OF
    from wildkey.project.gallery import Filter, status_counts
    from wildkey.project.store import Project

    with Project(folder).reading() as database:
        counts = {task: status_counts(database, Filter(kind=kind)) for kind, task in TASK_OF.items()}
    if as_json:
        return typer.echo(to_json(counts, indent=1).decode())
    for noun, own in zip(("specimen", "plot"), counts.values(), strict=True):
        parts = ", ".join(f"{count:,} {state.replace('_', ' ')}" for state, count in own.items() if count)
        typer.echo(counted(sum(own.values()), noun) + (f": {parts}." if parts else "."))


@app.command("import")
def import_runs(
    folder: Folder,
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Saved runs, as .jsonl or .json.")],
    photos: Annotated[Path | None, typer.Option(help="Where the runs' photos lie, if they have moved.")] = None,
    by: By = "",
) -> None:
    """Bring saved runs into a project, with their checks and their photos."""
    from wildkey.base.settings import Settings
    from wildkey.project.adding import add_run
    from wildkey.project.intake import Intake
    from wildkey.project.saved_runs import RunArrivals
    from wildkey.project.store import Project
    from wildkey.records.saved_run import SavedRun

    saved = [SavedRun(run) for run in runs]  # so that a wrong file makes no project
    intake = Intake(Project(folder, create=True), Settings.read(), by)
    for run in saved:
        for note in add_run(RunArrivals(run, photos, intake), track):
            say(note)
    finish(intake.summary(), intake.problems)


@app.command()
def groups(folder: Folder, out: Out = None, replace: ReplaceOutput = False) -> None:
    """Write a table of the specimens' photos, to edit for `regroup`."""
    from wildkey.project.group_tables import write_groups
    from wildkey.project.store import Project

    with Project(folder).reading() as database, _table_file(out, replace=replace) as file:
        write_groups(database, file)


@app.command()
def points(folder: Folder, out: Out = None, replace: ReplaceOutput = False) -> None:
    """Write a table of the labelled points, as `wildkey train cover` reads it."""
    from wildkey.project.points import write_points
    from wildkey.project.store import Project

    project = Project(folder)
    with project.reading() as database, _table_file(out, replace=replace) as file:
        write_points(database, project.photos, file)


@app.command()
def regroup(
    folder: Folder,
    table: Annotated[Path, typer.Argument(help="Photos with the same observation_id are one specimen.")],
    by: By = "",
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Split and join specimens as a table says."""
    from wildkey.project.changes import Change
    from wildkey.project.group_tables import regroup_from_table
    from wildkey.project.jobs import have_answered
    from wildkey.project.store import Project
    from wildkey.tables import TableOptions

    with Project(folder).writing() as database:
        count = regroup_from_table(change := Change(database, by), table, TableOptions(encoding=encoding, sheet=sheet))
        if change.id:
            have_answered(database, "fungi", by)
    if change.id is None:
        return say("The project already groups its photos so.")
    say(
        f"Made {counted(count, 'specimen')}, as change {change.id}. "
        "The model answers them when the project is served, or with `wildkey project answer`."
    )


@app.command()
def undo(folder: Folder, change: Annotated[int, typer.Argument(min=1, max=2**62)], by: By = "") -> None:
    """Take back a change, by its number."""
    from wildkey.project.changes import Change, take_back
    from wildkey.project.store import Project

    with Project(folder).writing() as database:
        entries = take_back(Change(database, by), change)
    say(f"Change {change} is taken back, on {counted(len(entries), 'record')}.")


@app.command()
def answer(
    folder: Folder,
    bundle: Annotated[
        Path | None, typer.Option("--bundle", "-b", help="The model to use. [default: as for `serve`]")
    ] = None,
    device: Device = None,
) -> None:
    """Have a model answer the unchecked records again, and the project's cover model measure its plots."""
    from wildkey.base.settings import Settings
    from wildkey.cli.batch import answer_in_terminal
    from wildkey.engine.engine import Engine
    from wildkey.model.storage import bundle_path, open_bundle, starter_path
    from wildkey.project.cover_model import ProjectCover, has_points
    from wildkey.project.facts import TASK_OF
    from wildkey.project.gallery import kinds_held
    from wildkey.project.learning import bundle_in_use
    from wildkey.project.store import Project

    project, settings = Project(folder), Settings.read(device=device)
    with project.reading() as database:
        tasks = [TASK_OF[kind] for kind in kinds_held(database)]
    if settings.cover and "plants" in tasks:
        tasks.append("cover")
    bases = [bundle] if bundle else [bundle_path(task, settings) for task in tasks]
    with Engine(settings, cached=True) as engine:
        cover = None
        for opened in (open_bundle(bundle_in_use(folder, base)) for base in bases):
            if opened.recipe.task == "cover":
                cover = opened
                continue
            # A starter that nobody chose must not replace another model's answers.
            is_chosen = bundle is not None or opened.folder != starter_path(opened.recipe.task)
            count = answer_in_terminal(project, opened, engine, again=is_chosen)
            say(f"The model {opened.info.name} answered {counted(count, 'record')}.")
        if cover or (bundle is None and has_points(project)):
            count = ProjectCover(project, cover, engine).measure_due(track)
            say(f"The cover model measured {counted(count, 'plot')}.")


@app.command()
def backup(folder: Folder, to: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new folder.")]) -> None:
    """Copy a project, also while it is served. The copy is a project too."""
    from wildkey.project.backup import back_up
    from wildkey.project.store import Project

    finish(f"Copied {folder} to {to}.", back_up(Project(folder), to, track))


@contextmanager
def _table_file(out: Path | None, *, replace: bool) -> Iterator[TextIO]:
    from wildkey.records.exports.guard import Guard
    from wildkey.records.exports.output import open_text

    with Guard(replace=replace).files() as files, open_text(files, out, "csv") as file:
        yield file
