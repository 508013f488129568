"""The same results on a local Ray cluster, also when a worker is killed."""

import os
import signal
import sqlite3
import threading
from contextlib import closing

import psutil
import pytest
import torch
from pyarrow.parquet import read_table

from cover_kit import points_table
from kit import FUNGI, draw_plot, labelled_photos, save, wait_until, wildkey
from wildkey.base.settings import Settings
from wildkey.engine.ray_data import map_ray
from wildkey.model.storage import open_bundle

ray = pytest.importorskip("ray")


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)  # stay on loopback
        # Ray's dashboard process asks cloud metadata addresses where it runs, even with reporting off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        context = ray.init(num_cpus=2, _node_ip_address="127.0.0.1", include_dashboard=False, object_store_memory=2**28)
        address = context.address_info["gcs_address"]
        assert address.startswith("127.0.0.1:")
        yield address
        ray.shutdown()


def test_training_survives_a_killed_worker(tmp_path, cluster, vit, monkeypatch):
    table, killed = labelled_photos(tmp_path, FUNGI, range(200, 240)), []

    def kill_a_worker():
        wait_until((tmp_path / "ray/embeddings.sqlite-wal").exists)
        with closing(sqlite3.connect(tmp_path / "ray/embeddings.sqlite")) as cache:
            wait_until(lambda: cache.execute("SELECT 1 FROM sqlite_schema").fetchall())
            wait_until(lambda: cache.execute("SELECT 1 FROM embeddings LIMIT 1").fetchall(), 300)
        actors = [each for each in psutil.Process().children(recursive=True) if "MapWorker" in " ".join(each.cmdline())]
        os.kill(actors[0].pid, signal.SIGKILL)
        killed.append(actors[0])

    threading.Thread(target=kill_a_worker, daemon=True).start()
    for place, options in (("ray", ("--ray", cluster)), ("alone", ())):
        monkeypatch.setenv("WILDKEY_CACHE_DIR", str(tmp_path / place))
        wildkey("train", "fungi", table, "--backbone", vit, "--out", tmp_path / place / "b", *options)
    on_ray, alone = (open_bundle(tmp_path / place / "b").references for place in ("ray", "alone"))
    assert killed and on_ray.notes == alone.notes and len(alone.labels) == 240
    assert torch.cosine_similarity(on_ray.means.float(), alone.means.float()).min() > 0.9999


def test_embedding_matches_one_process_and_skips_a_bad_photo(tmp_path, cluster, fungi_bundle, monkeypatch):
    labelled_photos(tmp_path, FUNGI, range(300, 302))
    (tmp_path / "photos/empty.jpg").touch()
    monkeypatch.chdir(tmp_path)  # so that the workers must follow relative paths
    for place, options in (("ray", ("--ray", cluster)), ("alone", ())):
        monkeypatch.setenv("WILDKEY_CACHE_DIR", str(tmp_path / place))
        ran = wildkey("embed", "photos", "-b", fungi_bundle, "--out", f"{place}.parquet", *options, status=3)
        assert "12 vectors" in ran.err and "empty.jpg: the file is empty" in ran.err
    on_ray, alone = (read_table(f"{place}.parquet").to_pydict() for place in ("ray", "alone"))
    assert on_ray["filename"] == alone["filename"] and on_ray["photo_id"] == alone["photo_id"]
    assert torch.cosine_similarity(*(torch.tensor(each["embedding"]) for each in (on_ray, alone))).min() > 0.999


def test_no_jobs_need_no_actor(cluster):
    assert list(map_ray(print, [], Settings(), cluster)) == []


def test_a_survey_matches_one_process_and_shares_its_cache(tmp_path, cluster, plants_bundle):
    for kind in range(6):
        save(draw_plot(kind, (kind + 2) % 6, 90), tmp_path / f"{kind}.jpg")
    (tmp_path / "empty.jpg").touch()
    command = "survey", tmp_path, "-b", plants_bundle, "--format", "json"
    assert wildkey(*command, "--ray", cluster, status=3).json == wildkey(*command, status=3).json


def test_cover_trains_and_answers_as_in_one_process(tmp_path, cluster, vit):
    table, bundle = points_table(tmp_path, range(40, 42)), tmp_path / "b"
    wildkey("train", "cover", table, "--backbone", vit, "--out", bundle, "--ray", cluster)
    command = "cover", table, "-b", bundle, "--format", "json"
    on_ray, alone = (
        [each["answer"]["cover"] for each in wildkey(*command, *ray).json] for ray in (["--ray", cluster], [])
    )
    assert on_ray == alone and len(alone) == 2
