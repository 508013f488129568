"""How long labelling points and reading change take over HTTP, in a project of many plots.

    python -m benchmarks.project_plots cover --photos 30
    python -m benchmarks.project_plots change --records 50000

One generated photo of 9 MP is real. The other labelled plots have its features with noise added, so that setting up
takes seconds. For `change`, the records are one real answer with 20 random species, at five visits to each plot.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx2
import torch

from benchmarks.common import generated_photo, print_hardware, print_table
from benchmarks.project_service import milliseconds, serving
from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.engine.engine import Engine
from wildkey.model.storage import open_bundle, starter_path
from wildkey.photos.photo import Photo
from wildkey.plots.answer import PlotSpecies
from wildkey.plots.decision import decide
from wildkey.plots.model import PlotModel
from wildkey.plots.options import PlotOptions
from wildkey.project.changes import Change
from wildkey.project.cover_labels import LabelEdit, LabelsEdit, edit_labels
from wildkey.project.cover_model import ProjectCover
from wildkey.project.entries import entry_by_uid
from wildkey.project.facts import NamedPhoto
from wildkey.project.intake import Arrival, Intake
from wildkey.project.points import PointsEdit, RandomEdit, edit_points, labelled_points, view_points
from wildkey.project.store import Project, is_project
from wildkey.project.work import in_batches
from wildkey.records.record import PlotRecord, derive_uid

LABELS = ["moss", "litter", "bare soil", "poa annua", "carex nigra", "trifolium repens", "rock", "lichen"]
POINTS_A_PHOTO, VISITS = 100, 5
HEADINGS = ["Request", "Median, ms", "Slowest, ms"]


def add_labelled_plots(project: Project, count: int) -> None:
    with Engine(settings := Settings(), cached=True) as engine:
        cover, chance = ProjectCover(project, None, engine), random.Random(0)
        real = project.photos.keep(Photo.of(generated_photo(9), settings))
        files = [real, *(real.model_copy(update={"digest": f"{number:064x}"}) for number in range(1, count))]
        arrivals = [
            Arrival(plot_record(number), [NamedPhoto(digest=file.digest, filename=f"{number}.jpg")], [file])
            for number, file in enumerate(files)
        ]
        Intake(project, settings).add(arrivals)
        with project.writing() as database:
            edit_labels(database, "", LabelsEdit(revision=0, labels=[LabelEdit(name=name) for name in LABELS]), [])
            grid = cover.grid(entry_by_uid(database, derive_uid(0)), Ticket())
            for number, file in enumerate(files):
                dealt = view_points(entry := entry_by_uid(database, derive_uid(number))).next[:POINTS_A_PHOTO]
                edits = [RandomEdit(id=each.id, label=LABELS[each.x * len(LABELS) // real.width]) for each in dealt]
                entry = edit_points(Change(database, ""), entry.uid, PointsEdit(revision=0, random=edits))
                points = grid.describe(labelled_points(entry))
                noisy = points.features * (1 + chance.random() * torch.randn_like(points.features))
                points = replace(points, digest=file.digest, features=noisy, unlabelled=points.unlabelled[:0])
                cover.features.put(entry.number, entry.cover_basis, points)


def time_cover(http: httpx2.Client) -> Iterator[list[object]]:
    path = f"/records/{derive_uid(0)}"
    yield ["The first cover after a start", *milliseconds(partial(http.get, f"{path}/cover"), 1)]
    view = http.get(f"{path}/points").json()

    def label() -> httpx2.Response:
        edit = {"revision": view["revision"], "random": [{"id": view["next"][0]["id"], "label": LABELS[0]}]}
        view.update((response := http.post(f"{path}/points", json=edit)).json()["view"])
        return response

    yield ["Saving a label", *milliseconds(label)]
    yield ["A label, the refit and the new map", *milliseconds(lambda: label() and http.get(f"{path}/cover"))]


def plot_record(number: int) -> PlotRecord:
    plot, date = f"Q{number // VISITS}", f"{2020 + number % VISITS}-06-01"
    columns = {"plot_id": plot, "site": f"Site {number // 100}"}
    return PlotRecord(
        id=f"{plot} {date}", uid=derive_uid(number), filenames=[], plot_id=plot, date=date, columns=columns
    )


def add_visits(project: Project, count: int) -> None:
    with Engine(settings := Settings()) as engine:
        model, chance = PlotModel(open_bundle(starter_path("plants")), engine), random.Random(0)
        answer = model.answer(Photo.of(generated_photo(0.3), settings), PlotOptions(grids=(1,)), Ticket())
    species = [PlotSpecies(**vars(taxon), score=0, boxes=[(0, 0, 99, 99)] * 3, area_share=0) for taxon in model.taxa]

    def arrival(number: int) -> Arrival:
        candidates = [each.model_copy(update={"score": chance.random() ** 3}) for each in chance.sample(species, 20)]
        own = answer.model_copy(update=decide(candidates, answer.map, answer.settings))
        return Arrival(plot_record(number).model_copy(update={"answer": own}), [], [])

    for batch in in_batches(map(arrival, range(count))):
        Intake(project, settings).add(batch)


def time_change(http: httpx2.Client, count: int, *, with_report: bool) -> Iterator[list[object]]:
    last_page = count // VISITS - 10
    for path in ("/change", f"/change?offset={last_page}", "/change?site=Site 7", f"/records/{derive_uid(4)}"):
        yield [f"`{path}`", *milliseconds(partial(http.get, path))]
    if with_report:
        yield ["The whole report as CSV", *milliseconds(partial(http.get, "/change/report?format=csv"), 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("subject", choices=["cover", "change"])
    parser.add_argument("--photos", type=int, default=30, help=f"With {POINTS_A_PHOTO} labelled points each.")
    parser.add_argument("--records", type=int, default=5000)
    parser.add_argument("--report", action="store_true", help="Time the whole report on change too.")
    parser.add_argument("--keep", type=Path, help="Keep the project here, and use it again.")
    given = parser.parse_args()
    is_cover = given.subject == "cover"
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        if not is_project(folder := given.keep or Path(scratch)):
            project, started = Project(folder, create=True), time.process_time()
            add_labelled_plots(project, given.photos) if is_cover else add_visits(project, given.records)
            print(f"Made the project in {time.process_time() - started:.0f} s of processor time.")
        # With a plants model, the service would be busy listing the labelled plots' species.
        with serving(
            "--fungi", starter_path("fungi").with_name("starter-fungi-fast"), "--plants", "none", "--project", folder
        ) as http:
            print_table(
                HEADINGS, time_cover(http) if is_cover else time_change(http, given.records, with_report=given.report)
            )


if __name__ == "__main__":
    main()
