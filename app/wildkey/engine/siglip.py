"""SigLIP's image tower, run straight from the weights that transformers publishes.

Importing that library would double a command's start. The tests hold this network to its output.
"""

import json
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from wildkey.engine.network import Network, patch_grid
from wildkey.engine.vit_layers import (
    HEAD_WIDTH,
    NORM_EPSILON,
    Block,
    Dense,
    Weights,
    dense,
    frozen,
    layer_norm,
    patch_embedding,
    patch_rows,
    with_timm_names,
)
from wildkey.engine.weights import BackbonePin

_TOWER = "vision_model."
_USUAL_CONFIG = {"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": NORM_EPSILON, "vision_use_head": True}
_DEFAULT_SHAPE = {"hidden_size": 768, "num_attention_heads": 12, "image_size": 224}  # which a config leaves out
_TIMM_NAME_OF = {
    "embeddings.patch_embedding": "patch_embed.proj",
    "embeddings.position_embedding.weight": "pos_embed",
    "encoder.layers": "blocks",
    "self_attn.q_proj": "attn.query",
    "self_attn.k_proj": "attn.key",
    "self_attn.v_proj": "attn.value",
    "self_attn.out_proj": "attn.proj",
    "layer_norm": "norm",
    "post_layernorm": "norm",
}


class AttentionPool(nn.Module):
    """One learned query attends to the patches, which gives the embedding."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        probe = weights["head.probe"]
        weight, bias = weights["head.attention.in_proj_weight"], weights["head.attention.in_proj_bias"]
        width = probe.shape[-1]
        self.query = frozen(functional.linear(probe, weight[:width], bias[:width]).view(1, -1, 1, HEAD_WIDTH))
        self.keys_and_values = Dense(weight[width:], bias[width:])
        self.project, self.norm = dense(weights, "head.attention.out_proj"), layer_norm(weights, "head.layernorm")
        self.widen, self.narrow = dense(weights, "head.mlp.fc1", "tanh"), dense(weights, "head.mlp.fc2")

    def forward(self, tokens: Tensor) -> Tensor:
        """[crops, dimensions] from [crops, patches, dimensions]."""
        keys, values = self.keys_and_values(tokens).unflatten(-1, (2, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4).unbind()
        attended = (self.query / HEAD_WIDTH**0.5 @ keys.mT).softmax(dim=-1) @ values
        pooled = self.project(attended.flatten(1))
        return pooled + self.narrow(self.widen(self.norm(pooled)))


class Siglip(Network):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self._patch, self.classifier = weights["patch_embed.proj.weight"].shape[-1], None
        self.embed, self.positions = patch_embedding(weights), frozen(weights["pos_embed"])
        names = [f"blocks.{number}" for number in range(sum(name.endswith("attn.qkv.bias") for name in weights))]
        no_layer_scale = {f"{name}.ls{part}.gamma": torch.ones(1) for name in names for part in (1, 2)}
        self.layers = nn.ModuleList(Block({**weights, **no_layer_scale}, name, "tanh") for name in names)
        self.norm, self.pool = layer_norm(weights, "norm"), AttentionPool(weights)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.pool(self._tokens(pixels))

    def patch_tokens(self, pixels: Tensor) -> Tensor:
        return patch_grid(self._tokens(pixels), 0)

    def _tokens(self, pixels: Tensor) -> Tensor:
        tokens = self.embed(patch_rows(pixels, self._patch)) + self.positions
        for block in self.layers:
            tokens = block(tokens)
        return self.norm(tokens)


def load_siglip(pin: BackbonePin, folder: Path) -> Siglip | None:
    """None unless the files hold a plain SigLIP, wanted at its own size."""
    if pin.library != "transformers" or pin.pre_logits or "model.safetensors" not in pin.files:
        return None
    config = json.loads((folder / "config.json").read_bytes())
    if config["model_type"] != "siglip":
        return None
    vision = _USUAL_CONFIG | _DEFAULT_SHAPE | config.get("vision_config", {})
    has_usual_heads = vision["hidden_size"] == HEAD_WIDTH * vision["num_attention_heads"]
    if not (_USUAL_CONFIG.items() <= vision.items() and has_usual_heads and vision["image_size"] == pin.size):
        return None
    with safe_open(folder / "model.safetensors", "pt") as file:
        names = filter(lambda name: name.startswith(_TOWER), file.keys())
        weights = {name.removeprefix(_TOWER): file.get_tensor(name).float() for name in names}
    try:
        return Siglip(with_timm_names(weights, _TIMM_NAME_OF))
    except KeyError:  # saved under other names, which the library may know
        return None
