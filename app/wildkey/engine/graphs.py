"""CUDA graphs: many small kernels, recorded once and replayed in one call."""

import gc
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from wildkey.engine.steps import NEEDS_GPU, StepResult
from wildkey.engine.trials import Comparison, judge, least_cosine, timed

if TYPE_CHECKING:
    from wildkey.engine.engine import Engine

Loss = Callable[..., Tensor]

_GRAPH_BATCHES = (1, 2, 3, 4, 6, 8, 11, 16, 22, 27, 32, 44, 64, 96, 128)
_LEAST_TRAINING_AGREEMENT = 0.999


def graph_batches(largest: int) -> list[int]:
    return [*(batch for batch in _GRAPH_BATCHES if batch < largest), largest]


class GraphedForward:
    """Replays a forward pass at the smallest captured batch size that holds the input."""

    def __init__(self, forward: Callable[[Tensor], Tensor], largest_input: Tensor) -> None:
        gc.collect()  # freeing a dropped backbone's graphs in the middle of a capture would spoil it
        self._input = torch.zeros_like(largest_input)
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(largest_input.device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # also puts the caller's stream back, which a failed capture doesn't
            for batch in reversed(graph_batches(len(largest_input))):  # largest first, so the rest reuse its memory
                forward(self._input[:batch])
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
                    output = forward(self._input[:batch])
                self._graphs[batch] = graph, output
        stream.synchronize()

    def __call__(self, crops: Tensor) -> Tensor:
        graph, output = self._graphs[min(batch for batch in self._graphs if batch >= len(crops))]
        self._input[: len(crops)].copy_(crops)
        graph.replay()
        return output[: len(crops)].clone()


def training_precision(engine: "Engine") -> AbstractContextManager[object]:
    """bf16 wherever the engine uses half precision and the device has it. Graphs can't keep autocast's cache."""
    has_bf16 = engine.device.type == "cpu" or torch.cuda.is_bf16_supported(including_emulation=False)
    enabled = has_bf16 and engine.dtype != torch.float32
    return torch.autocast(engine.device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def graph_training_step(module: nn.Module, sample: tuple[Tensor, ...], engine: "Engine") -> Loss:
    """What to call in place of `module` while training: its graphs if they give its loss and gradients, or else itself.

    Call this under `training_precision`. Every batch must have the shapes of `sample`.
    The module itself stays eager, for batches of other shapes.
    """
    if engine.device.type != "cuda":
        engine.step_log.record(StepResult(step="graphed training", on=False, why=NEEDS_GPU))
        return module
    graphed: Loss = _Holder(module)

    def capture_and_compare() -> Comparison:
        # The graphs read these blanks' memory, so the comparison also shows that a batch gets copied there.
        blanks = tuple(torch.zeros_like(part) for part in sample)
        with torch.cuda.device(engine.device), torch.cuda.stream(torch.cuda.current_stream(engine.device)):
            torch.cuda.make_graphed_callables(graphed, blanks, allow_unused_input=True)
        return compare_training_steps(graphed, module, sample)

    result = judge("graphed training", None, capture_and_compare, _LEAST_TRAINING_AGREEMENT)
    return graphed if engine.step_log.record(result) else module


def compare_training_steps(fast: Loss, module: nn.Module, sample: tuple[Tensor, ...]) -> Comparison:
    """By the distance between their losses, and the cosine between their gradients. No parameter changes."""

    def gradients(loss: Loss) -> Tensor:
        parts = torch.autograd.grad(loss(*sample).sum(), list(module.parameters()), materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])[None]

    ours, plain = (float(loss(*sample).detach().sum()) for loss in (fast, module))
    agreement = min(least_cosine(gradients(fast), gradients(module)), 1 - abs(ours - plain) / max(abs(plain), 1))
    saved = timed(lambda: gradients(module)[:, :1]).seconds - timed(lambda: gradients(fast)[:, :1]).seconds
    return Comparison(agreement, saved)


class _Holder(nn.Module):
    """Torch replaces the `forward` of what it graphs, so it is given this and not the module."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *batch: Tensor) -> Tensor:
        return self.module(*batch)
