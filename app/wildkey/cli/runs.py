"""The commands that answer without a server."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wildkey.base.console import say
from wildkey.base.errors import InputError
from wildkey.cli.options import Coordinates, Dates, Device, Encoding, Out, Photos, Ray, ReplaceOutput, Sheet
from wildkey.cli.outputs import COVER_FORMATS, FUNGI_FORMATS, PLOT_FORMATS, Contact, Licence, Title, choose_output
from wildkey.tables import TableOptions

if TYPE_CHECKING:
    from wildkey.records.jobs import Jobs


Sources = Annotated[list[Path], typer.Argument(metavar="PHOTO|FOLDER|TABLE...", show_default=False)]
BundleOption = Annotated[
    Path | None, typer.Option("--bundle", "-b", help="A trained model's folder. [default: the starter]")
]
SpeciesList = Annotated[Path | None, typer.Option("--species", help="A regional list: only these are candidates.")]
ProjectOption = Annotated[Path | None, typer.Option("--project", help="Also keep the records in this project.")]
CornersOption = Annotated[
    str | None, typer.Option("--corners", help="The frame, as x1,y1,...,x4,y4 in upright pixels.")
]
Previews = Annotated[bool, typer.Option("--previews", help="Keep small photos in the run, for pictures and reports.")]


def identify(
    context: typer.Context,
    sources: Sources,
    bundle: BundleOption = None,
    out: Out = None,
    format: Annotated[str | None, typer.Option(help=FUNGI_FORMATS)] = None,
    together: Annotated[
        bool, typer.Option("--together", help="The photos, or each folder's, show one specimen.")
    ] = False,
    group: Annotated[bool, typer.Option("--group", help="Split the photos into specimens by time and place.")] = False,
    pause: Annotated[
        float | None, typer.Option(min=0, help="For --group: the seconds that part two specimens. [default: 120]")
    ] = None,
    project: ProjectOption = None,
    replace: ReplaceOutput = False,
    top_k: Annotated[int, typer.Option(min=1, help="How many species to rank.")] = 10,
    all_views: Annotated[bool, typer.Option("--all-views", help="Look at all 11 views of each photo.")] = False,
    cutoff: Annotated[float | None, typer.Option(help="The probability that a verdict needs. [default: 0.8]")] = None,
    species: SpeciesList = None,
    photos: Photos = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    dates: Dates = None,
    coordinates: Coordinates = False,
    title: Title = None,
    licence: Licence = None,
    contact: Contact = None,
    device: Device = None,
    ray: Ray = None,
) -> None:
    """Name fungi. Each photo is one specimen, unless a table, --group or --together groups them."""
    from wildkey.base.settings import Settings
    from wildkey.cli.batch import answer_and_write
    from wildkey.fungi.options import FungiOptions
    from wildkey.records.grouping import USUAL_PAUSE, Grouping
    from wildkey.records.jobs import Jobs

    if group and together:
        raise InputError("Choose --group, which goes by time and place, or --together, which goes by folder.")
    if pause is not None and not group:
        say("--pause has no effect without --group.")
    settings = Settings.read(fungi=bundle, device=device)
    output = choose_output(context, "fungi", out, [*sources, *filter(None, [species])])
    jobs = Jobs(TableOptions(photos, encoding, sheet, dates), coordinates)
    grouping = Grouping(settings, USUAL_PAUSE if pause is None else pause) if group else None
    jobs.add_observations(sources, together=together, grouping=grouping)
    _report_unused_by_sources(context, jobs)
    options = FungiOptions.of(top_k=top_k, all_views=all_views, cutoff=cutoff)
    answer_and_write("fungi", jobs, settings, options, species, output, ray, project=project)


def survey(
    context: typer.Context,
    sources: Sources,
    bundle: BundleOption = None,
    out: Out = None,
    format: Annotated[str | None, typer.Option(help=PLOT_FORMATS)] = None,
    project: ProjectOption = None,
    replace: ReplaceOutput = False,
    grids: Annotated[str | None, typer.Option(help="Tiles along the short side, such as 4,5.")] = None,
    overlap: Annotated[float | None, typer.Option(help="The share by which tiles overlap.")] = None,
    threshold: Annotated[float | None, typer.Option(help="The score that a species needs.")] = None,
    top_k: Annotated[int | None, typer.Option(help="List at most this many species.")] = None,
    corners: CornersOption = None,
    species: SpeciesList = None,
    blend_visits: Annotated[
        bool,
        typer.Option("--blend-visits", help="Average each plot's scores with its other visits'. This hides change."),
    ] = False,
    previews: Previews = False,
    photos: Photos = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    dates: Dates = None,
    coordinates: Coordinates = False,
    title: Title = None,
    licence: Licence = None,
    contact: Contact = None,
    device: Device = None,
    ray: Ray = None,
) -> None:
    """List the plants in photos of vegetation plots."""
    from wildkey.base.settings import Settings
    from wildkey.cli.batch import answer_and_write
    from wildkey.plots.options import PlotOptions
    from wildkey.records.jobs import Jobs

    if project and blend_visits:
        say("--blend-visits changes only this output. The project keeps each visit's own scores.")
    output = choose_output(context, "plants", out, [*sources, *filter(None, [species])])
    preview = previews or output.format == "pictures"
    options = PlotOptions.of(
        grids=grids, overlap=overlap, threshold=threshold, top_k=top_k, corners=corners, preview=preview
    )
    jobs = Jobs(TableOptions(photos, encoding, sheet, dates), coordinates)
    jobs.add_plots(sources)
    _report_unused_by_sources(context, jobs)
    settings = Settings.read(plants=bundle, device=device)
    answer_and_write("plants", jobs, settings, options, species, output, ray, blend=blend_visits, project=project)


def cover(
    context: typer.Context,
    sources: Sources,
    bundle: Annotated[Path | None, typer.Option("--bundle", "-b", help="From `wildkey train cover`.")] = None,
    out: Out = None,
    format: Annotated[str | None, typer.Option(help=COVER_FORMATS)] = None,
    points: Annotated[Path | None, typer.Option(help="Labelled points in these photos, to correct them.")] = None,
    project: ProjectOption = None,
    replace: ReplaceOutput = False,
    corners: CornersOption = None,
    previews: Previews = False,
    photos: Photos = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    dates: Dates = None,
    coordinates: Coordinates = False,
    title: Title = None,
    licence: Licence = None,
    contact: Contact = None,
    device: Device = None,
    ray: Ray = None,
) -> None:
    """Measure each label's percent cover in photos of plots."""
    from wildkey.base.settings import Settings
    from wildkey.cli.batch import answer_and_write
    from wildkey.cover.options import CoverOptions
    from wildkey.records.cover_jobs import CoverJobs

    if project and points:
        say("--points corrects only this answer. The project measures a plot again without them, so label it there.")
    output = choose_output(context, "cover", out, [*sources, *filter(None, [points])])
    options = CoverOptions.of(corners=corners, preview=previews or output.format == "pictures")
    jobs = CoverJobs(TableOptions(photos, encoding, sheet, dates), coordinates)
    jobs.add_photos(sources)
    if points:
        jobs.attach_points(points, with_frames=corners is None)
    _report_unused_by_sources(context, jobs)
    settings = Settings.read(cover=bundle, device=device)
    answer_and_write("cover", jobs, settings, options, None, output, ray, project=project)


def _report_unused_by_sources(context: typer.Context, jobs: "Jobs") -> None:
    from_tables = [job for job in jobs.jobs if job.rows]
    table_options = ["photos", "dates"] + ([] if context.params.get("species") else ["encoding", "sheet"])
    causes = {} if from_tables or context.params.get("points") else dict.fromkeys(table_options, "no table was given")
    if len(from_tables) == len(jobs.jobs):
        causes["together"] = causes["group"] = "a table groups photos by its observation_id column"
    if all(job.corners for job in jobs.jobs):
        causes["corners"] = "the table gives every plot's corners"
    for option, cause in causes.items():
        if context.params.get(option):
            say(f"--{option} has no effect: {cause}.")
