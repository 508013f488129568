"""DINOv2, the default backbone, run straight from the weights that timm or transformers publish.

Importing either library takes longer than all the rest of a command's start. The tests hold this
network to both libraries' output, and any variant that it doesn't know is left to them.
"""

import json
import math
import re
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from wildkey.engine.network import Network, patch_grid
from wildkey.engine.vit_layers import (
    HEAD_WIDTH,
    NORM_EPSILON,
    Block,
    Weights,
    frozen,
    layer_norm,
    patch_embedding,
    patch_rows,
    with_timm_names,
)
from wildkey.engine.weights import BackbonePin

_TIMM_ARCHITECTURE = re.compile(r"vit_(small|base|large)_patch14(_reg4)?_dinov2")
_USUAL_TIMM_ARGUMENTS = (("in_chans", 3), ("global_pool", "token"))
_USUAL_TRANSFORMERS_CONFIG = {
    "model_type": "dinov2",
    "hidden_act": "gelu",
    "layer_norm_eps": NORM_EPSILON,
    "qkv_bias": True,
    "use_swiglu_ffn": False,
}
_TIMM_NAME_OF = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer": "blocks",
    "attention.attention": "attn",
    "attention.output.dense": "attn.proj",
    "layer_scale": "ls",
    "lambda1": "gamma",
    "layernorm": "norm",
}


class Dinov2(Network):
    def __init__(self, weights: Weights, size: int, *, antialias: bool) -> None:
        """`antialias` is how the weights' library resizes the position embeddings."""
        super().__init__()
        self._patch = weights["patch_embed.proj.weight"].shape[-1]
        self._side = size // self._patch
        self.embed = patch_embedding(weights)
        class_token, positions = weights["cls_token"], weights["pos_embed"]
        if "reg_token" in weights:  # timm has then added the class token's position to it
            self.leading = frozen(torch.cat([class_token, weights["reg_token"]], dim=1))
        else:
            self.leading, positions = frozen(class_token + positions[:, :1]), positions[:, 1:]
        self.positions = frozen(_resize_positions(positions, self._side, antialias))
        depth = 1 + max((int(name.split(".")[1]) for name in weights if name.startswith("blocks.")), default=0)
        self.layers = nn.ModuleList(Block(weights, f"blocks.{number}") for number in range(depth))
        self.norm = layer_norm(weights, "norm")
        self.classifier = _classifier(weights) if "head.weight" in weights else None

    def forward(self, pixels: Tensor) -> Tensor:
        return self._tokens(pixels, class_token_only=True)[:, 0]

    def patch_tokens(self, pixels: Tensor) -> Tensor:
        return patch_grid(self._tokens(pixels, class_token_only=False), self.leading.shape[1])

    def _tokens(self, pixels: Tensor, *, class_token_only: bool) -> Tensor:
        rows = patch_rows(pixels, self._patch)
        tokens = torch.cat([self.leading.expand(len(pixels), -1, -1), self.embed(rows) + self.positions], dim=1)
        *early, last = self.layers
        for block in early:
            tokens = block(tokens)
        return self.norm(last(tokens, class_token_only))


def load_dinov2(pin: BackbonePin, folder: Path) -> Dinov2 | None:
    """None unless the files hold a plain DINOv2."""
    if pin.library == "open_clip" or "model.safetensors" not in pin.files:
        return None
    config = json.loads((folder / "config.json").read_bytes())
    if pin.library == "timm":
        changes = config.get("model_args") or {}
        is_plain = _TIMM_ARCHITECTURE.fullmatch(config["architecture"]) and all(
            name in ("img_size", "num_classes") or (name, value) in _USUAL_TIMM_ARGUMENTS
            for name, value in changes.items()
        )
    else:
        is_plain = (
            not pin.pre_logits
            and _USUAL_TRANSFORMERS_CONFIG.items() <= config.items()
            and config["hidden_size"] == HEAD_WIDTH * config["num_attention_heads"]
        )
    if not is_plain:
        return None
    weights = {name: tensor.float() for name, tensor in load_file(folder / "model.safetensors").items()}
    try:
        if pin.library == "timm":
            return Dinov2(weights, pin.size, antialias=True)
        return Dinov2(with_timm_names(weights, _TIMM_NAME_OF), pin.size, antialias=False)
    except KeyError:  # saved under other names, which the library may know
        return None


def _resize_positions(positions: Tensor, side: int, antialias: bool) -> Tensor:
    """[1, patches, dimensions] for another number of patches."""
    trained_side = math.isqrt(positions.shape[1])
    if side == trained_side:
        return positions
    grid = positions.unflatten(1, (trained_side, trained_side)).permute(0, 3, 1, 2)
    return functional.interpolate(grid, (side, side), mode="bicubic", antialias=antialias).flatten(2).mT


def _classifier(weights: Weights) -> nn.Linear:
    classes, dimensions = weights["head.weight"].shape
    layer = nn.utils.skip_init(nn.Linear, dimensions, classes)
    layer.load_state_dict({part: weights[f"head.{part}"] for part in ("weight", "bias")})
    return layer
