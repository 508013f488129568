"""A client that OpenAPI Generator makes from the service's document can call every route."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from cover_kit import LABELS, points_table
from kit import FUNGI, PLANTS, Server, draw, draw_plot, encode, wait_until, wildkey

FUNGUS, PLOT = ("cap.jpg", encode(draw(2, 80))), ("plot.jpg", encode(draw_plot(0, 3)))


@pytest.fixture(scope="module")
def server(both_bundles, vit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cover") / "tiny-cover"
    wildkey("train", "cover", points_table(folder.parent, range(2)), "--out", folder, "--backbone", vit)
    with Server(*both_bundles, "--cover", folder, "--project", tmp_path_factory.mktemp("project")) as running:
        yield running


@pytest.fixture(scope="module")
def generated(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    (folder / "openapi.json").write_bytes(server.http.get("/openapi.json").content)
    command = [Path(sys.executable).with_name("openapi-generator-cli"), "generate", "-g", "python"]
    options = ["-i", folder / "openapi.json", "-o", folder, "--package-name", "wildkey_client"]
    only_code = ["--global-property", "apiTests=false,apiDocs=false,modelTests=false,modelDocs=false"]
    ran = subprocess.run([*command, *options, *only_code], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("wildkey_client")


@pytest.fixture
def operation(generated, server):
    """The generated method for a route such as "GET /models"."""
    client = generated.ApiClient(generated.Configuration(host=server.url))
    paths = server.http.get("/openapi.json").json()["paths"]

    def find(route):
        method, path = route.split()
        described = paths[path][method.lower()]
        group = getattr(generated, f"{described['tags'][0]}Api")(client)
        return getattr(group, re.sub("_+", "_", described["operationId"]))

    return find


def identifies_a_fungus(call):
    answer = call(images=[FUNGUS, FUNGUS], top_k=2, thumbnails=False, latitude=55.7, longitude=12.6, model="tiny-fungi")
    best = answer.predictions[0]
    return (best.species, len(answer.predictions), best.evidence[0].thumbnail) == (FUNGI[2], 2, None)


def surveys_a_plot(call):
    answer = call(image=PLOT, grids=[2, 4], corners="310,0,600,0,600,600,310,600", species="Poa annua\nCarex flava")
    return [each.species for each in answer.species] == [PLANTS[3]] and len(answer.species[0].boxes[0]) == 4


# A new route needs its entry here.
CHECKS = {
    "POST /fungi/observations": identifies_a_fungus,
    "POST /plants/quadrat": surveys_a_plot,
    "POST /plants/cover": lambda call: {each.label for each in call(image=PLOT).cover} == set(LABELS),
    "POST /embeddings": lambda call: len(call(images=[FUNGUS, FUNGUS], model="tiny-fungi").embeddings) == 2,
    "GET /models": lambda call: [model.name for model in call().models] == ["tiny-fungi", "tiny-plants", "tiny-cover"],
    "GET /models/{task}/species": lambda call: [each.species for each in call("plants")] == PLANTS,
    "GET /metrics": lambda call: "wildkey_queue_depth" in call(),
    "GET /healthz": lambda call: call().status == "ok",
    "GET /readyz": lambda call: call().status == "ready",
}


def routes(paths, of_project):
    chosen = (path for path in paths if path.startswith("/project") == of_project)
    return {f"{method.upper()} {path}" for path in chosen for method in paths[path]}


def test_every_route_has_a_check(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    assert routes(paths, of_project=False) == set(CHECKS)


def test_the_generated_client_calls_every_route_of_a_project(operation, server):
    called = set()

    def call(route, *arguments, **options):
        called.add(route := route.replace(" ", " /project"))
        return operation(route)(*arguments, **options)

    call("POST /uploads/{upload}", "first-upload", [FUNGUS, ("other.jpg", encode(draw(2, 8)))])
    job = call("POST /jobs", {"work": "add", "task": "fungi", "upload": "first-upload"})
    wait_until(lambda: call("GET /jobs/{job}", job.id).state == "done")
    assert call("POST /jobs/{job}/cancel", job.id) == call("GET /jobs")[0]
    seen = [{"uid": each.uid, "revision": each.revision} for each in call("GET /records", order="queue").records]
    (joined,) = call("POST /regroup", {"records": seen}).records
    named = call("POST /records/{uid}", joined.uid, {"revision": joined.revision, "name": "Boletus"}, by="Ann").record
    sited = call("POST /records", {"records": [{"uid": named.uid, "revision": named.revision}], "site": "Wood"})
    assert call("GET /filters").sites[0].value == "Wood"
    assert call("POST /changes/{change}/undo", sited.change).records[0].site == ""
    assert call("GET /records/{uid}", named.uid).checked_by == "Ann"
    assert call("GET /photos/{photo}", named.photo_ids[0], size="thumbnail")[:2] == b"\xff\xd8"
    assert call("GET /names", "fungi", "morch")[0].rank == "species"
    assert (call("GET ").holdings[0].counts["checked"], call("GET /learning", "fungi").teachers) == (1, 0)
    assert b"Boletus" in call("GET /export", kind="observation", format="csv")

    call("POST /uploads/{upload}", "second-upload", [PLOT])
    job = call("POST /jobs", {"work": "add", "task": "plants", "upload": "second-upload"})
    wait_until(lambda: call("GET /jobs/{job}", job.id).state == "done")
    (plot,) = call("GET /records", kind="plot").records
    names = dict.fromkeys(["moss", "litter", *(each.name for each in call("GET /cover/labels").labels)])
    edit = {"revision": 0, "labels": [{"name": name} for name in names]}
    left, right, *_ = (each.id for each in call("POST /cover/labels", edit).labels)
    dealt = call("GET /records/{uid}/points", plot.uid).next[:20]
    labelled = [{"id": each.id, "label": left if each.x < 300 else right} for each in dealt]
    assert len(call("POST /records/{uid}/points", plot.uid, {"revision": 0, "random": labelled}).view.points) == 20
    assert {each.label for each in call("GET /records/{uid}/cover", plot.uid).answer.cover} >= {"moss", "litter"}
    assert b"litter" in call("GET /cover/points") and call("GET /cover/bundle")[:2] == b"PK"

    call("POST /uploads/{upload}", "third-upload", [("again.jpg", encode(draw_plot(1, 3)))])
    job = call("POST /jobs", {"work": "add", "task": "plants", "upload": "third-upload"})
    wait_until(lambda: call("GET /jobs/{job}", job.id).state == "done")
    visits = call("GET /records", kind="plot").records
    for year, each in enumerate(visits, 2025):
        call("POST /records/{uid}", each.uid, {"revision": each.revision, "plot_id": "A", "date": f"{year}-06-01"})
    (compared,) = call("GET /change").plots
    assert call("GET /change/{before}/{after}", *(each.uid for each in visits)).change == compared.change
    assert b"gained" in call("GET /change/report", format="csv")
    assert called == routes(server.http.get("/openapi.json").json()["paths"], of_project=True)


@pytest.mark.parametrize("route", CHECKS)
def test_the_generated_client_calls(operation, route):
    assert CHECKS[route](operation(route))


def test_the_generated_client_reads_an_error(generated, operation):
    with pytest.raises(generated.ApiException) as refused:
        operation("POST /fungi/observations")(images=[("notes.jpg", b"not a photo")])
    assert (refused.value.data.code, refused.value.data.photo) == ("bad_photo", "notes.jpg")
