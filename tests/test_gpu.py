"""The CUDA path gives the CPU's answers: on a real card if there is one, and else on an imitated one."""

from contextlib import nullcontext

import pytest
import torch

from imitated_gpu import CARD, imitated_gpu
from kit import draw, draw_plot, encode, save, wildkey
from wildkey.base.settings import Settings
from wildkey.base.ticket import Ticket
from wildkey.cover.fitting import blank_bundle, fit_cover
from wildkey.cover.model import CoverModel
from wildkey.cover.options import CoverOptions
from wildkey.cover.points import LabelledPoint
from wildkey.cover.reading import GridReader
from wildkey.engine.decoding import decode_with_pillow, sample_crops
from wildkey.engine.engine import Engine
from wildkey.engine.graphs import graph_training_step
from wildkey.engine.networks import load_network
from wildkey.engine.samples import repeated, sample_photo, sample_photos
from wildkey.engine.search import open_search
from wildkey.engine.tuning import Runner
from wildkey.engine.weights import pin_backbone
from wildkey.model.recipe import load_recipe
from wildkey.photos.photo import Photo
from wildkey.photos.regions import Region
from wildkey.photos.resample import cut
from wildkey_training.checking import sample_training_step

pytestmark = pytest.mark.filterwarnings("ignore:The image decoding and encoding capabilities")


@pytest.fixture
def gpu():
    with nullcontext() if torch.cuda.is_available() else imitated_gpu():
        yield


def on_each_device(*command):
    return (wildkey(*command, "--device", device, "--format", "json").json for device in ("cuda", "cpu"))


def test_what_the_card_refuses(gpu):
    """So that the imitation stays as strict as a real one."""
    there = torch.ones(2, device=CARD)
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(2)
    with pytest.raises(TypeError, match="numpy"):
        (2 * there)[:1].numpy()
    assert there[torch.tensor([1])].cpu().numpy().tolist() == [1]


def test_every_step_is_on_and_right_at_every_batch_size(gpu, vit):
    pin, folder = pin_backbone(vit.removesuffix("@64"), 64)
    crops = sample_crops(sample_photos(2), 64, decode_with_pillow).to(CARD)
    plain = Runner(pin, load_network(pin, folder), CARD).embed(crops)
    with Engine(Settings()) as engine:
        backbone = engine.warm_backbone(pin, folder)
        assert [each.step for each in engine.steps() if not each.on] == ["packed weights", "OpenBLAS"], engine.steps()
        for count in range(1, 13):
            found = backbone(repeated(crops, count).flip(0)).float()
            assert torch.cosine_similarity(found, repeated(plain, count).flip(0)).min() > 0.999
        assert backbone.patch_tokens(crops).shape[:3] == (len(crops), 4, 4)


def test_a_region_may_shrink_by_any_factor(gpu):
    photo = sample_photo(0, (1700, 1700))
    pixels, whole = decode_with_pillow(photo, 1), [Region.from_box((0, 0, *photo.size))]
    there, here = cut(pixels.to(CARD), 1, whole, 16), cut(pixels, 1, whole, 16)
    assert (there.cpu().float() - here).abs().max() <= 2


def test_a_jpeg_stored_as_rgb_is_left_to_pillow():
    usual, as_rgb = (Photo(encode(draw(0), keep_rgb=keep), "a.jpg", Settings()) for keep in (False, True))
    assert usual.is_plain_jpeg() and not as_rgb.is_plain_jpeg()


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_fungi_are_trained_and_named(gpu, tmp_path, fungi_table, vit, siglip, recipe):
    small = '[[heads]]\nkind = "projection"\nmembers = 2\nhidden = 64\noutput = 32\nmax_epochs = 3\n'
    (tmp_path / "recipe.toml").write_text(f'extends = "{recipe}"\n' + small * (recipe == "paper"))
    training = "--recipe", tmp_path / "recipe.toml", "--backbone", vit, "--backbone", siglip, "--device", "cuda"
    wildkey("train", "fungi", fungi_table, "--out", tmp_path / "bundle", *training)
    there, here = on_each_device("identify", save(draw(2, 50), tmp_path / "a.jpg"), "-b", tmp_path / "bundle")
    ours, expected = (each[0]["answer"]["predictions"][0] for each in (there, here))
    assert ours["species"] == expected["species"] == "Boletus edulis"
    assert ours["probability"] == pytest.approx(expected["probability"], abs=0.05)


def test_a_plot_gets_the_same_list(gpu, tmp_path, plants_bundle):
    answers = on_each_device("survey", save(draw_plot(0, 3), tmp_path / "plot.jpg"), "-b", plants_bundle)
    there, here = ({species["species"] for species in answer[0]["answer"]["species"]} for answer in answers)
    assert there == here >= {"Bellis perennis", "Poa annua"}


def test_cover_is_the_same(gpu, vit):
    blank, photo = blank_bundle(load_recipe("cover", "default", [vit])), Photo(encode(draw_plot(0, 3)), "a", Settings())
    points = [LabelledPoint(x, 7 * x % 600, "left" if x < 300 else "right") for x in range(5, 600, 10)]
    with Engine(Settings(device="cuda")) as there, Engine(Settings(device="cpu")) as here:
        bundle = fit_cover(blank, [GridReader(blank, there).read(photo, None, Ticket()).describe(points)])
        for engine in (there, here):
            answer = CoverModel(bundle, engine).answer(photo, CoverOptions(), Ticket())
            assert [each.percent for each in answer.cover] == pytest.approx([50, 50], abs=3)


def test_graphed_training_learns(gpu):
    (members, batch), engine = sample_training_step(CARD), Engine(Settings())
    step, optimiser = graph_training_step(members, batch, engine), torch.optim.AdamW(members.parameters(), 1e-3)
    assert step is not members, engine.steps()
    before = members(*batch).detach()
    for _ in range(3):
        optimiser.zero_grad()
        step(*batch).sum().backward()
        optimiser.step()
    assert (members(*batch) < before).all()


@pytest.mark.parametrize("cap", [None, 1e-6])
def test_the_card_holds_the_references_only_if_they_fit(gpu, cap):
    references = torch.eye(64).half()
    search = open_search(references, None, Engine(Settings(gpu_memory_gb=cap)))
    _, found = search.nearest(references[[7, 3]].float().to(CARD), 1)
    assert search.references.is_cuda == (cap is None) and found.is_cuda and found.tolist() == [[7], [3]]
