"""How long the gallery's requests take over HTTP, in a project of many records.

    python -m benchmarks.project_gallery --bundle artifacts/starter-fungi --records 50000

The records are one real answer under many names, dates and sites, brought in as a saved run would be.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.common import generated_photo, print_hardware, print_table
from benchmarks.project_service import milliseconds, serving
from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.engine.engine import Engine
from wildkey.fungi.model import FungiModel
from wildkey.fungi.options import FungiOptions
from wildkey.model.storage import open_bundle
from wildkey.photos.photo import Photo
from wildkey.project.facts import NamedPhoto
from wildkey.project.intake import Arrival, Intake
from wildkey.project.store import Project, is_project
from wildkey.project.work import in_batches
from wildkey.records.record import ObservationRecord, derive_uid
from wildkey.taxonomy.common_fungi import common_fungi


def arrivals(bundle: Path, count: int) -> Iterator[Arrival]:
    with Engine(settings := Settings()) as engine:
        photo = Photo.of(generated_photo(0.3), settings)
        answer = FungiModel(open_bundle(bundle), engine).answer([photo], FungiOptions(), Ticket())
    chance, names = random.Random(0), common_fungi()[:1000]
    for number in range(count):
        best = answer.predictions[0].model_copy(update={**vars(chance.choice(names)), "probability": chance.random()})
        record = ObservationRecord(
            id=(name := f"IMG_{number}.jpg"),
            uid=derive_uid(number),
            filenames=[f"cards/{number // 500}/DCIM/{name}"],
            date=f"{chance.randint(2015, 2026)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
            columns={"site": f"Wood {chance.randrange(300)}", "recorder": f"Recorder {chance.randrange(40)}"},
            answer=answer.model_copy(update={"predictions": [best, *answer.predictions[1:]], "unfamiliar": False}),
            checked=chance.choice(names) if chance.random() < 0.2 else None,
        )
        yield Arrival(record, [NamedPhoto(digest=f"{number:064x}", filename=record.filenames[0])], [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bundle", type=Path, required=True)
    parser.add_argument("--records", type=int, default=50_000)
    parser.add_argument("--keep", type=Path, help="Keep the project here, and use it again.")
    given = parser.parse_args()
    print_hardware()
    with tempfile.TemporaryDirectory() as scratch:
        if not is_project(folder := given.keep or Path(scratch)):
            intake, started = Intake(Project(folder, create=True), Settings()), time.process_time()
            for batch in in_batches(arrivals(given.bundle, given.records)):
                intake.add(batch)
            print(f"Stored {intake.added:,} records in {time.process_time() - started:.0f} s of processor time.")
        print(f"The project's file has {Project(folder).file.stat().st_size / 1e6:.0f} MB.")
        pages = [
            f"order={order}&offset={at}"
            for order in ("queue", "name", "date")
            for at in (0, given.records // 2, given.records - 60)
        ]
        pages += [
            "status=unchecked&order=queue",
            "site=Wood 7&since=2020",
            "name=Amanita muscaria",
            "q=wood 12",
            f"q=img&order=name&offset={given.records - 60}",
        ]
        paths = [f"/records?kind=observation&{page}" for page in pages]
        paths += ["/filters", f"/records/{derive_uid(0)}", "/names?task=fungi&q=russ"]
        with serving("--fungi", given.bundle, "--plants", "none", "--project", folder) as http:
            rows = ([f"`{path}`", *milliseconds(partial(http.get, path))] for path in paths)
            print_table(["Request under /project", "Median, ms", "Slowest, ms"], rows)


if __name__ == "__main__":
    main()
