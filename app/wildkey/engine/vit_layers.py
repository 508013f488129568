"""The layers of a vision transformer, built straight from stored weights."""

import math
import re
from collections.abc import Mapping
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

Weights = Mapping[str, Tensor]  # by timm's names
Gelu = Literal["exact", "tanh"]  # some models were trained with the GELU's approximation by tanh

HEAD_WIDTH = 64
NORM_EPSILON = 1e-6

_GELU_SLOPE, _GELU_CUBIC = math.sqrt(8 / math.pi), 0.044715


class Dense(nn.Module):
    """A linear layer, with the GELU that may follow it, so that a kernel can do both at once."""

    def __init__(self, weight: Tensor, bias: Tensor | None, gelu: Gelu | None = None) -> None:
        super().__init__()
        self.weight, self.bias, self.gelu = frozen(weight), None if bias is None else frozen(bias), gelu

    def forward(self, rows: Tensor) -> Tensor:
        rows = self.product(rows)
        if self.gelu is None:
            return rows
        return functional.gelu(rows) if self.gelu == "exact" else _tanh_gelu(rows)

    def product(self, rows: Tensor) -> Tensor:
        return functional.linear(rows, self.weight, self.bias)


def _tanh_gelu(rows: Tensor) -> Tensor:
    if rows.is_cpu and rows.dtype == torch.float32:  # the same function as a sigmoid, in under half the time
        return (rows * rows).mul_(_GELU_SLOPE * _GELU_CUBIC).add_(_GELU_SLOPE).mul_(rows).sigmoid_().mul_(rows)
    return functional.gelu(rows, approximate="tanh")


class Block(nn.Module):
    def __init__(self, weights: Weights, name: str, gelu: Gelu = "exact") -> None:
        super().__init__()
        self.fused_attn = True
        self.attention_norm, self.mlp_norm = layer_norm(weights, f"{name}.norm1"), layer_norm(weights, f"{name}.norm2")
        self.qkv, self.project = dense(weights, f"{name}.attn.qkv"), dense(weights, f"{name}.attn.proj")
        self.widen, self.narrow = dense(weights, f"{name}.mlp.fc1", gelu), dense(weights, f"{name}.mlp.fc2")
        self.attention_scale = frozen(weights[f"{name}.ls1.gamma"])
        self.mlp_scale = frozen(weights[f"{name}.ls2.gamma"])

    def forward(self, tokens: Tensor, class_token_only: bool = False) -> Tensor:
        """[crops, tokens, dimensions], or with `class_token_only` just that token, at a quarter of the work."""
        by_head = self.qkv(self.attention_norm(tokens)).unflatten(-1, (3, -1, HEAD_WIDTH))
        queries, keys, values = by_head.permute(2, 0, 3, 1, 4).unbind()
        if class_token_only:
            tokens, queries = tokens[:, :1], queries[:, :, :1]
        if self.fused_attn and not class_token_only:
            attended = functional.scaled_dot_product_attention(queries, keys, values)
        else:
            attended = (queries / HEAD_WIDTH**0.5 @ keys.mT).softmax(dim=-1) @ values
        tokens = tokens.addcmul(self.attention_scale, self.project(attended.transpose(1, 2).flatten(2)))
        return tokens.addcmul(self.mlp_scale, self.narrow(self.widen(self.mlp_norm(tokens))))


def patch_rows(pixels: Tensor, patch: int) -> Tensor:
    """Each patch's pixels as one row: [crops, patches, patch * patch * 3] from [crops, 3, size, size]."""
    return pixels.unfold(2, patch, patch).unfold(3, patch, patch).permute(0, 2, 3, 4, 5, 1).flatten(3).flatten(1, 2)


def patch_embedding(weights: Weights) -> Dense:
    """The first convolution, as a layer over `patch_rows`."""
    return Dense(weights["patch_embed.proj.weight"].permute(0, 2, 3, 1).flatten(1), weights["patch_embed.proj.bias"])


def with_timm_names(weights: Weights, timm_name_of: Mapping[str, str]) -> Weights:
    """transformers' weights, renamed piece by piece, and with each query, key and value joined."""
    pattern = re.compile("|".join(map(re.escape, timm_name_of)))
    renamed = {pattern.sub(lambda found: timm_name_of[found[0]], name): tensor for name, tensor in weights.items()}
    queries = [name for name in renamed if ".query." in name]
    if not queries:
        raise KeyError("query")
    for name in queries:
        parts = [renamed[name.replace("query", part)] for part in ("query", "key", "value")]
        renamed[name.replace("query", "qkv")] = torch.cat(parts)
    return renamed


def frozen(tensor: Tensor) -> Tensor:
    """A weight that moves with its module. It may still lie in the mapped file that it came from."""
    return nn.Buffer(tensor.contiguous())


def dense(weights: Weights, name: str, gelu: Gelu | None = None) -> Dense:
    return Dense(weights[f"{name}.weight"], weights[f"{name}.bias"], gelu)


def layer_norm(weights: Weights, name: str) -> nn.LayerNorm:
    layer = nn.LayerNorm(len(weights[f"{name}.weight"]), NORM_EPSILON)
    layer.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")})
    return layer
