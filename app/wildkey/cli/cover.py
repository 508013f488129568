"""`wildkey cover`."""

from pathlib import Path
from typing import Annotated

import typer

from wildkey.cli.options import Coordinates, Dates, Device, Encoding, Out, Photos, Ray, ReplaceOutput, Sheet
from wildkey.cli.outputs import COVER_FORMATS, Contact, Licence, Title, choose_output
from wildkey.cli.runs import CornersOption, Previews, ProjectOption, Sources, report_unused_by_sources
from wildkey.tables import TableOptions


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

    output = choose_output(context, "cover", out, [*sources, *filter(None, [points])])
    options = CoverOptions.of(corners=corners, preview=previews or output.format == "pictures")
    jobs = CoverJobs(TableOptions(photos, encoding, sheet, dates), coordinates)
    jobs.add_photos(sources)
    if points:
        jobs.attach_points(points, with_frames=corners is None)
    report_unused_by_sources(context, jobs)
    settings = Settings.read(cover=bundle, device=device)
    answer_and_write("cover", jobs, settings, options, None, output, ray, project=project)
