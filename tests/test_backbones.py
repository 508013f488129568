"""Each library's real loading code, against that library's own output, on small saved models."""

import json
import os

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from kit import save_timm, wildkey
from wildkey.base.errors import ModelError
from wildkey.base.files import file_sha256
from wildkey.base.settings import Settings
from wildkey.engine.dinov2 import Dinov2
from wildkey.engine.engine import Engine
from wildkey.engine.networks import load_network
from wildkey.engine.siglip import Siglip
from wildkey.engine.weights import fetch_pinned, pin_backbone
from wildkey.model.recipe import load_recipe

SMALL = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 64, "patch_size": 16}
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def check(folder, size, reference, mean_and_std, patches=None, **pinning):
    """Ours, in fp32 and at the default precision, gives `reference` and `patches` of the normalised pixels."""
    crops = torch.randint(256, (3, 3, size, size), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in mean_and_std)
    pixels = (crops / 255 - mean) / std
    for precision, agreement in (("fp32", 0.99999), ("auto", 0.999)):
        with Engine(Settings(precision=precision)) as engine, torch.no_grad():
            backbone = engine.backbone(*pin_backbone(str(folder), size, **pinning))
            for ours, theirs in ((backbone.patch_tokens, patches), (backbone, reference)):
                if theirs is not None:
                    found, expected = ours(crops.to(engine.device)).float().cpu(), theirs(pixels)
                    assert found.shape == expected.shape
                    assert torch.cosine_similarity(found, expected, dim=-1).min() > agreement


def grid(tokens, side):
    return tokens[:, -(side**2) :].unflatten(1, (side, side))


def timm_patches(model):
    return lambda pixels: model.forward_intermediates(pixels, indices=1, norm=True)[1][0].permute(0, 2, 3, 1)


def test_beit_as_fungitastic_publishes_it(tmp_path, fungi_table):
    small = {"embed_dim": 48, "depth": 2, "num_heads": 2}
    model = save_timm(tmp_path / "beit", "beit_base_patch16_384", num_classes=7, **small)
    config = {"architecture": "beit_base_patch16_384", "num_classes": 7, "pretrained_cfg": {}, "model_args": small}
    (tmp_path / "beit/config.json").write_text(json.dumps(config))
    (tmp_path / "beit/model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "beit/pytorch_model.bin")
    (tmp_path / "beit/README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\n")
    check(tmp_path / "beit", 384, lambda x: model.forward_head(model.forward_features(x), True), [(0.5,) * 3] * 2)
    (tmp_path / "one-view.toml").write_text('extends = "default"\n[views]\ntrain = ["original"]')
    ran = wildkey(
        "train",
        "fungi",
        fungi_table,
        "-o",
        tmp_path / "b",
        "--backbone",
        tmp_path / "beit",
        "--recipe",
        tmp_path / "one-view.toml",
    )
    assert "non-commercial" in ran.err
    assert json.loads((tmp_path / "b/bundle.json").read_text())["backbones"][0]["licence"] == "cc-by-nc-4.0"


@pytest.mark.parametrize(("architecture", "size"), [("test_vit", 160), ("test_resnet", 64)])
def test_timm_models(tmp_path, architecture, size):
    model = save_timm(tmp_path, architecture, num_classes=0)
    check(tmp_path, size, model, (model.pretrained_cfg["mean"], model.pretrained_cfg["std"]), timm_patches(model))


@pytest.mark.parametrize("architecture", ["vit_small_patch14_dinov2", "vit_small_patch14_reg4_dinov2"])
def test_dinov2_without_timm_gives_what_timm_does(tmp_path, architecture):
    model = save_timm(tmp_path, architecture, num_classes=5)
    weights = load_file(tmp_path / "model.safetensors")
    for name in [name for name in weights if name.endswith(("gamma", "bias", "token"))]:
        weights[name] = torch.randn_like(weights[name]) / 4  # they start near zero, which would hide a mistake
    save_file(weights, tmp_path / "model.safetensors")
    pin, folder = pin_backbone(str(tmp_path), 60)  # not a whole number of patches
    network = load_network(pin, folder)
    assert isinstance(network, Dinov2) and torch.equal(network.classifier.weight, model.head.weight)
    model = load_network(pin, folder, through_library=True).model
    check(tmp_path, 60, lambda x: model.forward_head(model.forward_features(x), True), IMAGENET, timm_patches(model))


def test_dinov2_without_transformers_gives_what_transformers_does(tmp_path):
    config = transformers.Dinov2Config(**SMALL | {"hidden_size": 128})
    (model := transformers.Dinov2Model(config).eval()).save_pretrained(tmp_path)
    assert isinstance(load_network(*pin_backbone(str(tmp_path), 48)), Dinov2)
    check(tmp_path, 48, lambda x: model(x).pooler_output, IMAGENET, lambda x: grid(model(x).last_hidden_state, 3))


def test_siglip_loads_its_image_tower_alone(tmp_path):
    text = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    config = transformers.SiglipConfig(vision_config=SMALL | text, text_config=text | {"vocab_size": 99})
    (model := transformers.SiglipModel(config).eval()).save_pretrained(tmp_path)
    tower = model.vision_model
    check(tmp_path, 64, lambda x: tower(x).pooler_output, IMAGENET, lambda x: grid(tower(x).last_hidden_state, 4))
    weights = load_file(tmp_path / "model.safetensors")
    image_weights = {name: weight for name, weight in weights.items() if name.startswith("vision_model")}
    save_file(image_weights, tmp_path / "model.safetensors", {"format": "pt"})
    network = load_network(*pin_backbone(str(tmp_path), 64))
    assert sum(weight.numel() for weight in network.parameters()) == sum(map(torch.numel, image_weights.values()))


def test_siglip_runs_without_its_library_and_gives_the_same_output(tmp_path):
    text = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    vision = SMALL | {"hidden_size": 128, "intermediate_size": 96}
    model = transformers.SiglipModel(transformers.SiglipConfig(vision_config=vision, text_config=text)).eval()
    with torch.no_grad():
        for weight in model.vision_model.parameters():
            weight += 0.05 * torch.randn_like(weight)  # biases and norms start out all alike
    model.save_pretrained(tmp_path)
    tower = model.vision_model
    assert isinstance(load_network(*pin_backbone(str(tmp_path), 64)), Siglip)
    check(tmp_path, 64, lambda x: tower(x).pooler_output, IMAGENET, lambda x: grid(tower(x).last_hidden_state, 4))


def test_dinov2_gives_its_class_token_at_any_size(tmp_path):
    (model := transformers.Dinov2Model(transformers.Dinov2Config(**SMALL)).eval()).save_pretrained(tmp_path)
    check(
        tmp_path,
        96,
        lambda pixels: model(pixels).pooler_output,
        IMAGENET,
        lambda x: grid(model(x).last_hidden_state, 6),
    )


def test_a_vit_classifier_doesnt_use_an_untrained_pooler(tmp_path):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**SMALL, intermediate_size=64)).eval()
    model.save_pretrained(tmp_path)
    check(tmp_path, 64, lambda pixels: model.vit(pixels).last_hidden_state[:, 0], IMAGENET)
    check(tmp_path, 64, None, IMAGENET, lambda pixels: grid(model.vit(pixels).last_hidden_state, 4), pre_logits=True)


def test_sam_gives_256_pooled_features(tmp_path):
    vision = SMALL | {"global_attn_indexes": [1], "window_size": 2, "mlp_dim": 64, "initializer_range": 0.02}
    (model := transformers.SamModel(transformers.SamConfig(vision_config=vision)).eval()).save_pretrained(tmp_path)
    check(
        tmp_path,
        64,
        lambda pixels: model.get_image_embeddings(pixels).mean((2, 3)),
        IMAGENET,
        lambda x: model.get_image_embeddings(x).permute(0, 2, 3, 1),
    )


def test_open_clip_as_bioclip_publishes_it(tmp_path):
    open_clip = pytest.importorskip("open_clip")
    shape = {
        "embed_dim": 24,
        "vision_cfg": {"image_size": 56, "layers": 2, "width": 64, "patch_size": 14},
        "text_cfg": {"context_length": 8, "vocab_size": 99, "width": 32, "heads": 2, "layers": 1},
    }
    colours = {"mean": [0.48, 0.46, 0.41], "std": [0.27, 0.26, 0.28]}
    model = open_clip.CLIP(**shape).eval()
    save_file(model.state_dict(), tmp_path / "open_clip_model.safetensors")
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": shape, "preprocess_cfg": colours}))
    check(tmp_path, 56, model.encode_image, colours.values())
    model.visual.output_tokens = True
    check(tmp_path, 56, None, colours.values(), lambda pixels: grid(model.visual(pixels)[1], 4))


def test_hub_weights_that_differ_from_the_pin_are_refused():
    pin, folder = pin_backbone("facebook/dinov2-small")
    assert (pin.size, pin.licence, pin.revision, fetch_pinned(pin)) == (224, "apache-2.0", folder.name, folder)
    changed = pin.model_copy(update={"files": pin.files | {"model.safetensors": "0" * 64}})
    with Engine(Settings()) as engine:
        for use in (fetch_pinned, lambda pin: engine.backbone(pin, None), lambda pin: engine.backbone(pin, None)):
            with pytest.raises(ModelError, match=r"model\.safetensors differs"):
                use(changed)


def test_a_command_hashes_hub_weights_again_only_if_they_were_touched(tmp_path, monkeypatch):
    save_timm(folder := tmp_path / "models--some--vit/snapshots/abc", num_classes=0)
    pin, hashed = pin_backbone(str(folder))[0].model_copy(update={"id": "some/vit", "revision": "abc"}), []
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("wildkey.engine.weights.file_sha256", lambda path: hashed.append(path) or file_sha256(path))

    def start():
        with Engine(Settings(cache_dir=tmp_path / "cache")) as engine:
            engine.backbone(pin, None)
        return len(hashed)

    assert start() == start() == len(pin.files)
    before = (weights := folder / "model.safetensors").stat()
    weights.write_bytes(weights.read_bytes()[:-4] + b"1234")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ModelError, match="differs"):
        start()


def test_a_local_backbone_doesnt_see_its_file_change(tmp_path):
    transformers.Dinov2Model(transformers.Dinov2Config(**SMALL | {"hidden_size": 128})).save_pretrained(tmp_path)
    with Engine(Settings()) as engine:
        backbone = engine.backbone(*pin_backbone(str(tmp_path), 48))
        before = backbone(crops := torch.ones(1, 3, 48, 48, dtype=torch.uint8, device=engine.device))
        with (weights := tmp_path / "model.safetensors").open("r+b") as file:
            file.write(bytes(weights.stat().st_size))
        assert torch.equal(backbone(crops), before)


def test_one_recipe_line_adds_sam(tmp_path):
    paper = load_recipe("fungi", "paper")
    assert [name.partition("@")[2] for name in paper.backbones] == ["384", "434", "518"]
    (tmp_path / "sam.toml").write_text(
        f'extends = "paper"\nbackbones = {[*paper.backbones, "facebook/sam-vit-huge@1024"]}'
    )
    extended = load_recipe("fungi", tmp_path / "sam.toml")
    assert (len(extended.backbones), extended.heads, extended.views) == (4, paper.heads, paper.views)
