"""Batching, memory bounds and the embedding cache, on a tiny real ViT."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from kit import draw, draw_plot, encode, save_timm, wait_until
from wildkey import FungiIdentifier, PlotSurveyor
from wildkey.base.errors import AbandonedError, ModelError
from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.engine.batcher import Batcher, BatchSize
from wildkey.engine.budget import PixelBudget
from wildkey.engine.embedder import Embedder
from wildkey.engine.engine import Engine
from wildkey.engine.weights import pin_backbone
from wildkey.photos.photo import Photo


class Gated:
    """The tiny ViT, held until `go`. A crop whose first byte is in `faults` raises that error."""

    def __init__(self, backbone):
        self.backbone, self.size, self.batches = backbone, BatchSize(8), []
        self.go, self.faults, self.fits = threading.Event(), {}, 99

    def __call__(self, crops):
        self.batches.append(marks := crops[:, 0, 0, 0].tolist())
        self.go.wait()
        if len(crops) > self.fits:
            raise torch.OutOfMemoryError
        for mark in set(marks) & set(self.faults):
            raise self.faults[mark]
        return self.backbone(crops.to(self.backbone.device))


def crops(mark, count):
    pixels = torch.randint(256, (count, 3, 64, 64), dtype=torch.uint8, generator=torch.Generator().manual_seed(mark))
    pixels[:, 0, 0, 0] = mark
    return pixels


@pytest.fixture
def held(vit):
    """A batcher that is busy with one crop, so that what is submitted next waits together."""
    batcher, model = Batcher(), Gated(Engine(Settings()).backbone(*pin_backbone(vit.removesuffix("@64"), 64)))
    batcher.submit(model, model.size, crops(0, 1), Ticket())
    wait_until(lambda: model.batches)
    yield batcher, model
    model.go.set()
    batcher.close()


def test_callers_share_batches_and_get_their_own_rows(held):
    batcher, model = held
    futures = {mark: batcher.submit(model, model.size, crops(mark, 2), Ticket()) for mark in (1, 2, 3)}
    model.go.set()
    for mark, future in futures.items():
        alone = model.backbone(crops(mark, 2).to(model.backbone.device))
        assert torch.allclose(future.result(), alone, atol=0.05)
    assert model.batches[1] == [1, 1, 2, 2, 3, 3]


def test_a_big_job_doesnt_starve_a_small_one(held):
    batcher, model = held
    big, small = (
        batcher.submit(model, model.size, crops(1, 80), Ticket()),
        batcher.submit(model, model.size, crops(2, 1), Ticket()),
    )
    model.go.set()
    assert (len(big.result()), len(small.result())) == (80, 1)
    assert 2 in model.batches[2]


def test_a_client_with_many_jobs_doesnt_starve_another(held):
    batcher, model = held
    futures = [batcher.submit(model, model.size, crops(1, 8), Ticket(client="busy")) for _ in range(5)]
    futures.append(batcher.submit(model, model.size, crops(2, 8), Ticket(client="other")))
    model.go.set()
    assert [len(future.result()) for future in futures] == [8] * 6
    assert model.batches[2] == [2] * 8


def test_abandoned_work_is_dropped(held):
    batcher, model = held
    gone = batcher.submit(model, model.size, crops(1, 20), ticket := Ticket())
    ticket.abandoned = True
    model.go.set()
    with pytest.raises(AbandonedError):
        gone.result()
    assert model.batches == [[0]]


@pytest.mark.parametrize("fault", [ValueError("bad"), torch.OutOfMemoryError()])
def test_a_failure_costs_only_the_job_at_fault(held, fault):
    batcher, model = held
    model.faults[2] = fault
    futures = [batcher.submit(model, model.size, crops(mark, 2), Ticket()) for mark in (1, 2, 3)]
    model.go.set()
    assert [future.exception() for future in futures] == [None, fault, None]
    assert batcher.alive


def test_batches_shrink_to_fit_the_memory(held):
    batcher, model = held
    model.fits = 3
    model.go.set()
    assert len(batcher.submit(model, model.size, crops(1, 20), Ticket()).result()) == 20
    assert model.size.now == 2
    model.fits = 99
    batcher.submit(model, model.size, crops(1, 400), Ticket()).result()
    assert model.size.now == 8


def test_each_backbone_regrows_its_own_batches(held):
    batcher, first = held
    second = Gated(first.backbone)
    for model in (first, second):
        model.size.note_overflow(2)
        model.go.set()
    futures = [batcher.submit(model, model.size, crops(1, 60), Ticket()) for model in (first, second)]
    assert [len(future.result()) for future in futures] == [60, 60]
    assert (first.size.now, second.size.now) == (2, 2)


def test_a_dead_worker_fails_its_jobs_and_says_so(held):
    batcher, model = held
    model.faults[1] = torch.AcceleratorError("device-side assert")
    future = batcher.submit(model, model.size, crops(1, 2), Ticket())
    model.go.set()
    assert isinstance(future.exception(), ModelError)
    assert not batcher.alive


def test_large_claims_wait_while_small_ones_pass():
    budget, entered = PixelBudget(100), []

    def claim(pixels):
        with budget.claim(pixels, Ticket()):
            entered.append(pixels)

    with ThreadPoolExecutor(2) as pool, budget.claim(80, Ticket()):
        pool.submit(claim, 500)
        pool.submit(claim, 5).result()
        assert entered == [5]
    assert (entered, budget.free) == ([5, 500], 100)


def test_bundles_share_a_backbone(fungi_bundle, plants_bundle):
    engine = Engine(Settings())
    fungi, plants = FungiIdentifier(fungi_bundle, engine), PlotSurveyor(plants_bundle, engine)
    assert fungi.embedder.backbone(0) is plants.embedder.backbone(0)


def test_the_cache_embeds_only_what_changed(tmp_path, vit):
    def embedded(views=("original",), folder=vit[:-3], size=64, kind=0, name="a.jpg", **settings):
        engine, counts = Engine(Settings(cache_dir=tmp_path, **settings), cached=True), []
        engine.batcher.on_batch = counts.append
        photo = Photo(encode(draw(kind)), name, engine.settings)
        with Embedder(engine, [pin_backbone(str(folder), size)]).open_views([photo], views, Ticket()) as reading:
            return reading.embed({0: range(len(views))})[0], sum(counts)

    first, count = embedded()
    again, none = embedded(name="renamed.jpg")
    assert (count, none) == (1, 0) and torch.equal(first, again)
    assert embedded(("original", "flip", "centre"))[1] == 2
    assert embedded(size=48)[1] == embedded(kind=1)[1] == 1
    assert embedded(precision="fp32")[1] == (Engine(Settings()).dtype != torch.float32)
    save_timm(tmp_path / "other", seed=1, num_classes=0)
    assert embedded(folder=tmp_path / "other")[1] == 1


def test_a_photo_is_decoded_once_for_all_its_regions(vit, monkeypatch):
    decodes, decode = [], Photo.image
    monkeypatch.setattr(Photo, "image", lambda photo, reduction: decodes.append(1) or decode(photo, reduction))
    embedder = Embedder(
        Engine(Settings(device="cpu", precision="fp32")), [pin_backbone(vit[:-3], size) for size in (64, 48)]
    )
    with embedder.open_views([Photo(encode(draw(0)), "a.jpg", Settings())], ["original", "flip"], Ticket()) as reading:
        first, second = reading.embed({0: [0], 1: [0, 1]}), reading.embed({0: [1]})
    assert len(decodes) == 1
    assert [part.shape[:2] for part in (*first.values(), *second.values())] == [(1, 1), (1, 2), (1, 1)]


def test_cached_and_fresh_embeddings_come_back_in_order(tmp_path, vit):
    source, views = pin_backbone(vit[:-3], 64), ["original", "flip", "third"]
    photos = [Photo(encode(draw(kind)), "a.jpg", Settings()) for kind in (0, 1)]
    with Engine(Settings(cache_dir=tmp_path), cached=True) as engine, Engine(Settings()) as uncached:
        with Embedder(engine, [source]).open_views(photos, views, Ticket()) as reading:
            reading.embed({0: [1]})
            mixed, cached = reading.embed({0: [2, 1, 0]})[0], reading.embed({0: [2, 1, 0]})[0]
        with Embedder(uncached, [source]).open_views(photos, views, Ticket()) as reading:
            fresh = reading.embed({0: [2, 1, 0]})[0]
    assert mixed.device == cached.device == engine.device and torch.equal(mixed, cached)
    assert torch.allclose(mixed, fresh, atol=0.02)


def test_patch_tokens_lie_where_their_patches_do(vit):
    photos = [Photo(encode(draw_plot(0, 3)), "a.jpg", Settings()), Photo(encode(draw_plot(3, 0)), "b.jpg", Settings())]
    with Engine(Settings()) as engine:
        embedder = Embedder(engine, [pin_backbone(vit[:-3], 64)])
        embedder.backbone(0).batch_size.now = 1
        with embedder.open_views(photos, ["square", "third", "rotate_90"], Ticket()) as reading:
            before, tokens, after = reading.embed({0: [0]}), reading.patch_tokens(0, [0, 2]), reading.embed({0: [0]})
    assert tokens.shape == (2, 2, 4, 4, before[0].shape[-1]) and torch.equal(before[0], after[0])
    like_the_corner = torch.cosine_similarity(tokens.float(), tokens[0, 0, 0, 0].float(), dim=-1)
    assert like_the_corner[0, 0, :, :2].min() > like_the_corner[0, 0, :, 2:].max()  # left and right halves
    assert like_the_corner[1, 0, :, 2:].min() > like_the_corner[1, 0, :, :2].max()
    assert like_the_corner[0, 1, 2:].min() > like_the_corner[0, 1, :2].max()  # turned, the left is at the bottom


def test_closing_stops_every_thread(vit):
    before = set(threading.enumerate())
    photos = [Photo(encode(draw(kind)), "a.jpg", Settings()) for kind in (0, 1)]
    with Engine(Settings()) as engine:
        embedder = Embedder(engine, [pin_backbone(vit[:-3], 64)])
        with embedder.open_views(photos, ["original"], Ticket()) as reading:
            reading.embed({0: [0]})
        started = [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("wildkey")]
    assert len(started) >= 2 and not any(thread.is_alive() for thread in started)
    with embedder.open_views(photos[:1], ["original"], Ticket()) as reading, pytest.raises(ModelError, match="stopped"):
        reading.embed({0: [0]})


def test_a_program_that_never_closes_its_engine_exits_cleanly_and_keeps_its_settings():
    program = """
import os, threading
before = dict(os.environ)
from wildkey import FungiIdentifier
import torch
from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.engine.batcher import BatchSize
from wildkey.engine.engine import Engine
engine, busy = Engine(Settings(device="cpu")), threading.Event()
def run(rows):
    busy.set()
    return rows + (torch.ones(300, 300) @ torch.ones(300, 300)).sum()
engine.batcher.submit(run, BatchSize(1), torch.ones(10**6), Ticket())
busy.wait()
assert dict(os.environ) == before
"""
    environment = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    ran = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
