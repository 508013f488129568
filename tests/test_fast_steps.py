"""Each fast step's check, its fallback, and `wildkey check`. With a GPU, the same tests run there."""

import logging
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torchvision

from kit import draw, draw_plot, encode, save, wildkey
from wildkey.base.errors import ModelError
from wildkey.base.settings import Settings
from wildkey.engine import backbone, devices, hub, torch_internals, tuning
from wildkey.engine.backbone import Backbone
from wildkey.engine.decoding import Decoder, decode_with_pillow, sample_crops
from wildkey.engine.engine import Engine
from wildkey.engine.graphs import compare_training_steps
from wildkey.engine.networks import load_network
from wildkey.engine.openblas import OpenBlasDense
from wildkey.engine.samples import sample_photos
from wildkey.engine.steps import StepLog
from wildkey.engine.tuning import FastStep, Runner, Tuner
from wildkey.engine.weights import pin_backbone
from wildkey.photos.photo import Photo
from wildkey_training import checking
from wildkey_training.random_backbones import architecture_of

pytestmark = pytest.mark.filterwarnings("ignore:The image decoding and encoding capabilities")

DEVICE = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")


@pytest.fixture(scope="module")
def source(vit):
    return pin_backbone(vit.removesuffix("@64"), 64)


@pytest.fixture(scope="module")
def crops():
    return sample_crops(sample_photos(2), 64, decode_with_pillow).to(DEVICE)


@torch.inference_mode()
def tuned(source, crops, *steps):
    """The results of tuning with these steps, once the outcome is seen to give the plain embeddings."""

    def load():
        return Runner(source[0], load_network(*source), DEVICE)

    log = StepLog()
    runner = Tuner(load, crops, 8).tune(steps, log)
    assert torch.allclose(runner.embed(crops), load().embed(crops), atol=5e-3)
    return log.results()


def scramble(runner):
    runner.network.model.blocks[0].mlp.fc2.bias.add_(5 * torch.arange(64, device=DEVICE).sin())


def overflow(runner):
    runner.network.model.norm.bias.fill_(torch.inf)


def stop_halfway(runner):
    scramble(runner)
    raise RuntimeError("no kernel at /home/someone/lib/kernels.so")


@pytest.mark.parametrize(
    ("apply", "fault"), [(scramble, "disagreed"), (overflow, "disagreed"), (stop_halfway, "failed")]
)
def test_a_step_that_fails_its_check_is_off_and_says_why(source, crops, caplog, apply, fault):
    bad, good = tuned(source, crops, FastStep("half precision", apply), FastStep("packed weights", lambda _: None))
    assert (bad.on, bad.fault, good.on, good.agreement) == (False, fault, True, 1)
    assert f"Half precision for tiny-vit: off, as {bad.why}" in caplog.text and "someone" not in bad.why


@pytest.mark.parametrize("has_compiler", [True, False])
def test_blocks_compile_or_else_stay_eager(source, crops, has_compiler):
    if DEVICE.type == "cpu" and has_compiler and not shutil.which("g++"):
        pytest.skip("needs a C++ compiler")
    if DEVICE.type == "cuda" and not has_compiler:
        pytest.skip("a GPU's kernels don't need the C++ compiler")
    torch._dynamo.reset()
    compilers = {} if has_compiler else {"force_disable_caches": True, "cpp.cxx": ("no-such-compiler",)}
    with torch._inductor.config.patch(compilers):
        (result,) = tuned(source, crops, FastStep("compiled blocks", Runner.compile_blocks, pays_at_once=False))
    assert result.on == has_compiler, result.why


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs oneDNN on x86")
def test_packed_weights_give_the_plain_embeddings(source, crops):
    assert torch_internals.why_packing_fails(torch.float32) is None
    for pin, folder in (source, pin_backbone("facebook/dinov2-small", 64)):
        runner = Runner(pin, load_network(pin, folder), torch.device("cpu"))
        plain = runner.embed(crops.cpu())
        runner.pack_weights()
        assert any(isinstance(layer, torch_internals.PackedLinear) for layer in runner.network.modules())
        assert torch.allclose(runner.embed(crops.cpu()), plain, atol=1e-3)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("rows", "width"), [((2, 400), 301), ((101,), 3001), ((1,), 5)])
def test_openblas_shares_out_a_product_and_gives_torchs_result(monkeypatch, threads, rows, width):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    inputs, weight, bias = torch.randn(*rows, 300), torch.randn(width, 300) / 17, torch.randn(width)
    with ThreadPoolExecutor(2) as helpers:
        found = OpenBlasDense(weight, bias, "tanh", helpers=helpers)(inputs)
    assert torch.allclose(found, torch.nn.functional.gelu(inputs @ weight.T + bias, approximate="tanh"), atol=1e-4)


@pytest.mark.parametrize("broken", [False, True])
def test_a_command_checks_half_precision_until_it_has_passed_once(tmp_path, source, crops, monkeypatch, broken):
    monkeypatch.setattr(backbone, "choose_dtype", lambda *_: torch.bfloat16)
    monkeypatch.setattr(tuning, "_why_not_pack", lambda *_: "it isn't tested here")
    if broken:
        monkeypatch.setattr(Runner, "use_half_precision", lambda runner, _: scramble(runner))
    plain, checks = Runner(source[0], load_network(*source), DEVICE).embed(crops), []
    for _ in range(2):
        with Engine(Settings(cache_dir=tmp_path)) as engine:
            assert torch.cosine_similarity(engine.backbone(*source)(crops).float(), plain).min() > 0.99
            checks += [result.on for result in engine.steps() if result.step == "half precision"]
    assert checks == ([False, False] if broken else [True])


def test_packing_falls_back_when_torchs_private_call_is_gone(source, crops, monkeypatch, request):
    request.addfinalizer(torch_internals.why_packing_fails.cache_clear)
    torch_internals.why_packing_fails.cache_clear()
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", None, raising=False)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    with Engine(Settings(device="cpu")) as engine:
        embeddings = engine.warm_backbone(*source)(crops.cpu())
    plain = Runner(source[0], load_network(*source), torch.device("cpu")).embed(crops.cpu())
    assert torch.equal(embeddings, plain.half())
    assert not any(result.on for result in engine.steps())


def test_the_device_decoder_agrees_with_pillow_at_every_turn():
    decoder = Decoder(DEVICE, Settings(), StepLog())
    result = decoder.check_pixels()
    assert result.on, result.why
    for photo in sample_photos(8):
        ours, pillows = decoder.decode_on_device(photo, 4), decode_with_pillow(photo, 4)
        assert ours.device == DEVICE and (ours.cpu().float() - pillows).abs().mean() < 2


def raising(*_):
    raise RuntimeError("nvjpeg")


@pytest.mark.parametrize(("wrong", "fault"), [(raising, "failed"), (lambda pixels: pixels.flip(0), "disagreed")])
def test_a_broken_device_decoder_fails_its_check(monkeypatch, wrong, fault):
    real = torchvision.io.decode_jpeg
    monkeypatch.setattr(torchvision.io, "decode_jpeg", lambda *arguments: wrong(real(*arguments)))
    result = Decoder(DEVICE, Settings(), StepLog()).check_pixels()
    assert (result.on, result.fault) == (False, fault)


def test_a_jpeg_that_the_device_refuses_goes_to_pillow_with_a_warning(monkeypatch, caplog):
    monkeypatch.setattr(Decoder, "on_device", True)
    monkeypatch.setattr(torchvision.io, "decode_jpeg", raising)
    photo = Photo(encode(draw(0)), "a.jpg", Settings())
    assert torch.equal(Decoder(DEVICE, Settings(), StepLog()).decode(photo, 1).cpu(), decode_with_pillow(photo, 1))
    assert "couldn't decode" in caplog.text


@pytest.mark.parametrize("broken", [False, True])
def test_device_decoding_stays_on_only_if_the_backbone_agrees(source, monkeypatch, broken):
    monkeypatch.setattr(Decoder, "_first_check", Decoder.check_pixels)
    with Engine(Settings(compile=False)) as engine:
        assert engine.decoder.on_device
        if broken:
            monkeypatch.setattr(Decoder, "decode_on_device", lambda *given: 255 - decode_with_pillow(*given[1:]))
        engine.warm_backbone(*source)
        assert engine.decoder.on_device != broken
        assert [result.on for result in engine.steps() if result.step == "GPU decoding"] == [not broken] * 2


def test_a_training_step_is_compared_by_its_loss_and_gradients():
    members, batch = checking.sample_training_step(DEVICE)

    def same_loss_other_gradients(*given):
        drift = members.bias_2.sum((1, 2))
        return members(*given) + 100 * (drift - drift.detach())

    assert compare_training_steps(members, members, batch).agreement > 0.9999
    assert compare_training_steps(same_loss_other_gradients, members, batch).agreement < 0.9
    assert all(parameter.grad is None for parameter in members.parameters())


@pytest.mark.parametrize(
    ("driver", "capability", "needed"),
    [
        ("550.54.15", (9, 0), "needs NVIDIA driver 580 or later, and this machine has 550.54.15"),
        ("580.65.06", (7, 0), "compute capability 7.0, and this torch is built for 7.5, 8.0, 9.0, 12.0"),
    ],
)
def test_an_unusable_gpu_gets_one_plain_message(monkeypatch, caplog, driver, capability, needed):
    answers = {
        "device_count": 1,
        "is_available": driver >= "580",
        "get_device_name": "Some card",
        "get_device_capability": capability,
        "get_arch_list": ["sm_75", "sm_80", "sm_90a", "sm_120", "compute_120"],
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(devices, "driver_version", lambda: driver)
    with pytest.raises(ModelError, match=re.escape(needed)):
        Engine(Settings(device="cuda"))
    assert Engine(Settings(device="auto")).device.type == "cpu"
    (message,) = [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]
    assert needed in message and "the CPU is used" in message


@pytest.mark.parametrize(("capability", "runs"), [((7, 5), True), ((8, 9), True), ((11, 0), False), ((13, 0), True)])
def test_which_cards_a_build_of_torch_supports(capability, runs):
    assert (devices.card_problem("card", capability, ["sm_75", "sm_80", "sm_120", "compute_120"]) is None) == runs


def test_asking_for_a_missing_gpu_fails():
    with pytest.raises(ModelError, match="no such GPU"):
        Engine(Settings(device="cuda:99"))


def test_check_reports_every_step(tmp_path, both_bundles):
    save(draw_plot(0, 3), tmp_path / "plot.jpg")
    (tmp_path / "empty.jpg").touch()
    ran = wildkey("check", tmp_path, *both_bundles, "--json")
    steps = {result["step"]: result for result in ran.json["steps"]}
    assert ran.json["passed"] and ran.json["machine"]["device"] == str(DEVICE) and "empty.jpg" in ran.err
    assert {"half precision", "compiled blocks", "CUDA graphs", "GPU decoding", "index search"} < set(steps)
    assert steps["graphed training"]["on"] == (DEVICE.type == "cuda")
    assert steps["patch tokens"]["on"] and steps["patch tokens"]["agreement"] > 0.99
    assert steps["all steps together"]["agreement"] > 0.99 and all(result["why"] for result in steps.values())


def test_check_fails_if_answers_would_be_wrong(both_bundles, monkeypatch):
    monkeypatch.setattr("wildkey.engine.tuning._why_not_pack", lambda *_: None)
    monkeypatch.setattr(Runner, "pack_weights", scramble)
    monkeypatch.setenv("WILDKEY_COMPILE", "false")
    assert re.search(r"packed weights +WRONG", wildkey("check", *both_bundles, status=1).out)


def test_check_fails_if_only_the_patch_tokens_are_wrong(both_bundles, monkeypatch):
    real = Backbone.patch_tokens
    monkeypatch.setattr(Backbone, "patch_tokens", lambda *given: real(*given).transpose(1, 2))
    monkeypatch.setenv("WILDKEY_COMPILE", "false")
    assert re.findall(r"(\w+ \w+) +WRONG", wildkey("check", *both_bundles, status=1).out) == ["patch tokens"]


def test_check_takes_random_weights_where_nothing_can_be_downloaded(source, monkeypatch):
    pin = source[0].model_copy(update={"id": "timm/test_vit.r160_in1k", "revision": "0" * 40})
    monkeypatch.setattr(checking, "_backbone_sources", lambda _: [(pin, None)])
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "Random weights stand in for timm/test_vit.r160_in1k (as test_vit)" in wildkey("check").out


@pytest.mark.parametrize(
    ("name", "architecture"),
    [
        ("facebook/dinov2-large", "vit_large_patch14_dinov2"),
        ("google/siglip2-large-patch16-256", "vit_large_patch16_siglip_256"),
        ("BVRA/beit_base_patch16_384.in1k_ft_fungitastic_384", "beit_base_patch16_384"),
    ],
)
def test_a_hub_id_tells_the_architecture(source, name, architecture):
    assert architecture_of(source[0].model_copy(update={"id": name})) == architecture


def test_a_download_says_its_size_and_progress(monkeypatch, caplog):
    monkeypatch.setattr(hub, "_SECONDS_BETWEEN_LINES", 0)
    with hub._downloading("some/model") as bar, bar(total=346_000_000, unit="B", mininterval=0) as progress:
        progress.update(173_000_000)
    assert caplog.messages[0] == "Downloading some/model, 346 MB. This happens only once."
    assert caplog.messages[-2:] == ["Downloading some/model: 50% of 346 MB.", "Downloaded some/model."]
