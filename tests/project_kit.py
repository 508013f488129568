"""A camera card, and a project as its page uses it."""

import csv
import io
import json
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import unquote

from PIL import Image

from kit import Server, draw, draw_plot, encode, wait_until
from wildkey.project.changes import Change
from wildkey.project.checking import edit_records
from wildkey.project.cover_labels import LabelsEdit, edit_labels, read_labels
from wildkey.project.edits import Edit, Seen
from wildkey.project.entries import entry_by_number
from wildkey.project.gallery import Filter, record_numbers
from wildkey.project.names import NameIndex, Names
from wildkey.project.points import PointsEdit, edit_points, view_points
from wildkey.service.keys import add_key
from wildkey.taxonomy.taxa import Taxa

KEY = "open-sesame"
START = datetime(2026, 9, 12, 10)


def shot(kind, seed, seconds=None, metres_north=None):
    """A JPEG of species `kind`, taken that long after the foray began and that far along its path."""
    exif = Image.Exif()
    if seconds is not None:
        exif.get_ifd(0x8769)[0x9003] = f"{START + timedelta(seconds=seconds):%Y:%m:%d %H:%M:%S}"
    if metres_north is not None:
        exif.get_ifd(0x8825).update({1: "N", 2: (55.0, 30.0, metres_north / 30.9), 3: "E", 4: (12.0, 15.0, 0), 31: 8.0})
    return encode(draw(kind, seed), exif=exif)


def card(folder, seed=20):
    """Three specimens: two photos, then two more ten minutes later, then one at once but 200 m away."""
    folder.mkdir(parents=True)
    for number, (kind, seconds, north) in enumerate([(0, 0, 0), (0, 20, 3), (2, 620, 90), (2, 650, 92), (3, 680, 290)]):
        (folder / f"IMG_{number}.jpg").write_bytes(shot(kind, seed + number, seconds, north))
    return folder


class Page:
    def __init__(self, server, key=None):
        self.http, self.headers = server.http, {"Authorization": f"Bearer {key}"} if key else {}

    def request(self, method, path, status=200, **options):
        response = self.http.request(method, f"/project{path}", headers=self.headers, **options)
        assert response.status_code == status, response.text
        return response

    def get(self, path, status=200, **query):
        return self.request("GET", path, status, params=query).json()

    def post(self, path, status=200, by="", **body):
        return self.request("POST", path, status, json=body, params={"by": by} if by else {}).json()

    def records(self, **search):
        return self.request("GET", "/records", params=search).json()["records"]

    def edit(self, record, status=200, **edit):
        saved = self.post(f"/records/{record['uid']}", status, revision=record["revision"], **edit)
        return saved.get("record", saved)

    def job(self, work, task="fungi", state="done", **more):
        return self.finished(self.post("/jobs", work=work, task=task, **more), state)

    def finished(self, job, state="done"):
        wait_until(lambda: self.get(f"/jobs/{job['id']}")["state"] not in ("waiting", "running"))
        job = self.get(f"/jobs/{job['id']}")
        assert job["state"] == state, job
        return job

    def upload(self, files):
        name, files = str(uuid.uuid4()), [("files", each) for each in files.items()]
        for start in range(0, len(files), 32):
            self.request("POST", f"/uploads/{name}", files=files[start : start + 32])
        return name

    def drop(self, files, task="fungi", **more):
        return self.job("add", task, upload=self.upload(files), **more)

    def plot(self, left, right, seed):
        """The view of a new record."""
        self.drop({f"p{seed}x.jpg": encode(draw_plot(left, right, seed))}, "plants")
        return self.get(f"/records/{self.records(q=f'p{seed}x')[0]['uid']}")

    def export(self, kind, format, **query):
        return self.request("GET", "/export", params={"kind": kind, "format": format, **query}).content

    def export_warnings(self, kind, format, **query):
        return warnings_of(self.request("GET", "/export", params={"kind": kind, "format": format, **query}))


def warnings_of(download):
    return " ".join(json.loads(unquote(download.headers["X-Warnings"])))


@dataclass
class ServedProject:
    """Its keys go by their holders' names."""

    server: Server
    folder: Path
    keys: dict[str, str]

    def api(self, who="Ann"):
        return Page(self.server, self.keys[who])


@contextmanager
def serve_project(parent, *arguments, **settings):
    folder, keys_file = parent / "foray", parent / "keys.json"
    rights = {"Ann": ("identify", "change"), "Bo": ("change",), "reader": ("read",), "app": ("identify",)}
    keys = {name: add_key(keys_file, name, own, None) for name, own in rights.items()} | {"shared": KEY}
    with Server(*arguments, "--project", folder, "--keys", keys_file, api_key=KEY, **settings) as running:
        yield ServedProject(running, folder, keys)


def seen(*records):
    return [{"uid": record["uid"], "revision": record["revision"]} for record in records]


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def entries(project):
    with project.reading() as database:
        return [entry_by_number(database, number) for number in record_numbers(database, Filter())]


def decide(project, entry, who="Ann", **edit):
    """As on the page of a service that runs no model. Returns the change's number."""
    with project.writing() as database:
        names = Names(lambda task: NameIndex("plants", Taxa()))
        edit_records(
            change := Change(database, who), [Seen(uid=entry.uid, revision=entry.revision)], Edit(**edit), names
        )
    return change.id


def label_halves(project, entry, count, labels=("moss", "litter")):
    """Label a plot's next random points by the half of the photo that they fall in, as on the page."""
    with project.writing() as database:
        names = [{"name": name} for name in labels]
        edit_labels(database, "Ann", LabelsEdit(revision=read_labels(database).revision, labels=names), [])
        view, middle = view_points(entry := entry_by_number(database, entry.number)), entry.plot_photo().width / 2
        random = [{"id": each.id, "label": labels[each.x >= middle].lower()} for each in view.next[:count]]
        edit_points(Change(database, "Ann"), entry.uid, PointsEdit(revision=view.revision, random=random))
