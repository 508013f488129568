"""Nearest references, exactly and through an index."""

import pytest
import torch
from torch.nn.functional import normalize

from wildkey.base.settings import Settings
from wildkey.engine import search
from wildkey.engine.engine import Engine
from wildkey.engine.search import ExactSearch, IndexSearch, open_search, why_no_faiss
from wildkey_training import indexes

needs_faiss = pytest.mark.skipif(why_no_faiss() is not None, reason="needs faiss")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def clustered(each, seed):
    centres = torch.randn(40, 32, generator=torch.Generator().manual_seed(99)).repeat(each, 1)
    return normalize(centres + 0.4 * torch.randn(centres.shape, generator=torch.Generator().manual_seed(seed)), dim=1)


REFERENCES, QUERIES = clustered(250, 0).half(), clustered(1, 1)
TRUTH = (QUERIES @ normalize(REFERENCES.float(), dim=1).T).topk(5).indices


def recall(found):
    return (found.cpu()[:, :, None] == TRUTH[:, None]).any(dim=2).float().mean()


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    indexes.build_index(REFERENCES, path := tmp_path_factory.mktemp("index") / "index.faiss", 0, Engine(Settings()))
    return path


def test_exact_search_finds_the_nearest():
    assert torch.equal(ExactSearch(REFERENCES).nearest(QUERIES, 5)[1], TRUTH)


@needs_faiss
def test_the_index_finds_what_exact_search_does(index):
    engine = Engine(Settings(device="cpu"))
    opened = open_search(REFERENCES, index, engine)
    assert isinstance(opened, IndexSearch) and recall(opened.nearest(QUERIES, 5)[1]) >= 0.95
    assert (engine.steps()[-1].step, engine.steps()[-1].on) == ("index search", True)


@needs_faiss
def test_an_index_of_other_references_is_switched_off(index, caplog):
    opened = open_search(REFERENCES.flip(0), index, Engine(Settings(device="cpu")))
    assert isinstance(opened, ExactSearch) and "Index search: off" in caplog.text


def test_macos_never_loads_faiss_and_says_so(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(search.platform, "system", lambda: "Darwin")
    for module in (search, indexes):
        monkeypatch.setattr(module, "why_no_faiss", why_no_faiss.__wrapped__)
    opened = open_search(REFERENCES, tmp_path / "index.faiss", Engine(Settings(device="cpu")))
    assert torch.equal(opened.nearest(QUERIES, 5)[1], TRUTH)
    assert not indexes.worth_indexing(10**6)
    assert caplog.text.count("macOS") == 2


@needs_gpu
def test_faiss_on_a_gpu_finds_what_exact_search_does(request):
    if why := search.why_no_gpu_faiss():
        pytest.skip(why)
    opened, result = search.try_index(REFERENCES, request.getfixturevalue("index"), torch.device("cuda", 0))
    assert result.on and recall(opened.nearest(QUERIES.cuda(), 5)[1]) >= 0.95
