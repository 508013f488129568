"""Every private torch call that Wildkey makes. Each lies behind a check, and has a public way to fall back on."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
from torch import Tensor, nn

from wildkey.engine.vit_layers import Dense, Gelu

_FUSED_STEP_OF: dict[Gelu | None, tuple[str, list[float], str]] = {
    None: ("none", [], ""),
    "exact": ("gelu", [], "none"),
    "tanh": ("gelu", [], "tanh"),
}
_TYPICAL_ROWS = 2048
_COMPILED_VARIANTS = 64  # backbones share a block's code, and each compiles it for a few shapes


class PackedLinear(nn.Module):
    """A linear layer on oneDNN, with its weights laid out once instead of at every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None, gelu: Gelu | None = None) -> None:
        super().__init__()
        self.bias = bias
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
        self._then = _FUSED_STEP_OF[gelu]

    def forward(self, rows: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows, self._packed, self.bias, *self._then)


@cache
def why_packing_fails(dtype: torch.dtype) -> str | None:
    """None if `PackedLinear` gives what the public functions do. Otherwise the layers stay as they are."""
    numbers = torch.arange(24 * 16).sin().view(24, 16).to(dtype)
    rows, weight, bias = numbers[None, :8], numbers[8:], numbers[0]
    try:
        outputs = [(PackedLinear(weight, bias, gelu)(rows), Dense(weight, bias, gelu)(rows)) for gelu in _FUSED_STEP_OF]
    except (AttributeError, RuntimeError, TypeError) as error:
        return f"this torch's oneDNN calls have changed ({type(error).__name__})"
    is_same = all(torch.allclose(packed, plain, rtol=0.02, atol=0.02) for packed, plain in outputs)
    return None if is_same else "this torch's oneDNN calls give other results"


def cpu_computes_in_bf16() -> bool:
    """Where torch can't say, fp32 is the safe choice."""
    try:
        return bool(torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    except (AttributeError, RuntimeError):
        return False


def room_to_compile() -> AbstractContextManager[object]:
    """Lifts torch's limit on a function's compiled variants for a while. Past the limit, a block runs uncompiled."""
    try:
        from torch._dynamo import config

        return config.patch(recompile_limit=max(_COMPILED_VARIANTS, config.recompile_limit))
    except (AttributeError, ImportError):
        return nullcontext()
