"""Backbones with random weights, for checks and timings where nothing can be downloaded."""

import json
import re
from pathlib import Path

import torch
from safetensors.torch import save_file

from wildkey.engine.networks import quiet_transformers
from wildkey.engine.weights import BackbonePin, pin_backbone

_MOST_LIKELY = "vit_base_patch14_reg4_dinov2"
_TIMM_NAMES = {
    r"dinov2-(small|base|large|giant).*": r"vit_\1_patch14_dinov2",
    r"dinov2-with-registers-(small|base|large|giant).*": r"vit_\1_patch14_reg4_dinov2",
    r"siglip2?-(\w+)-patch(\d+)-(\d+)": r"vit_\1_patch\2_siglip_\3",
    r"sam-vit-(base|large|huge)": r"samvit_\1_patch16",
    r"bioclip": "vit_base_patch16_clip_224",
    r"bioclip-2": "vit_large_patch14_clip_224",
    r"(\w+)(\..*)?": r"\1",  # timm's own names, with the tag of their training
}
_TINY_TEXT_TOWER = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "bos_token_id": None,
    "eos_token_id": None,
}
_LAYER_SCALE = 0.3  # an untrained model's is so small that every photo would get the same embedding


def architecture_of(pin: BackbonePin) -> str:
    """timm's name for a hub model's architecture, as far as its id tells."""
    import timm

    name = pin.id.rpartition("/")[2]
    guesses = (found.expand(known) for pattern, known in _TIMM_NAMES.items() if (found := re.fullmatch(pattern, name)))
    return next(filter(timm.is_model, guesses), _MOST_LIKELY)


def pin_random_weights(architecture: str, size: int, scratch: Path) -> tuple[BackbonePin, Path]:
    """The model is saved under `scratch` as the hub would hold it, unless it is there already."""
    if not (folder := scratch / architecture).exists():
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            (_save_siglip if "siglip" in architecture else _save_timm)(architecture, folder)
    return pin_backbone(str(folder), size)


def _save_timm(architecture: str, folder: Path) -> None:
    import timm

    model = timm.create_model(architecture, num_classes=0)
    weights = {
        name: weight.fill_(_LAYER_SCALE) if "gamma" in name else weight.contiguous()
        for name, weight in model.state_dict().items()
    }
    folder.mkdir(parents=True)
    save_file(weights, folder / "model.safetensors")
    described = {name: model.pretrained_cfg[name] for name in ("input_size", "mean", "std")}
    config = {"architecture": architecture, "num_classes": 0, "pretrained_cfg": described}
    (folder / "config.json").write_text(json.dumps(config))


@quiet_transformers()
def _save_siglip(architecture: str, folder: Path) -> None:
    """In transformers' layout, so that it runs through the same code as the published one. Its text tower is tiny."""
    import timm
    import transformers

    with torch.device("meta"):
        outline = timm.create_model(architecture)
    vision = {
        "hidden_size": outline.embed_dim,
        "intermediate_size": outline.blocks[0].mlp.fc1.out_features,
        "num_hidden_layers": len(outline.blocks),
        "num_attention_heads": outline.blocks[0].attn.num_heads,
        "image_size": outline.patch_embed.img_size[0],
        "patch_size": outline.patch_embed.patch_size[0],
    }
    tokenizer = transformers.ByT5Tokenizer()  # it reads bytes, so it needs no vocabulary
    text = _TINY_TEXT_TOWER | {"vocab_size": len(tokenizer), "projection_size": outline.embed_dim}
    transformers.SiglipModel(transformers.SiglipConfig(text_config=text, vision_config=vision)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    colours = {f"image_{name}": outline.pretrained_cfg[name] for name in ("mean", "std")}
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": vision["image_size"], **colours}))
