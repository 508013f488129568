"""The steps that make a network fast, each kept only if it gives the plain network's embeddings."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from wildkey.base.settings import Settings
from wildkey.engine.graphs import GraphedForward, graph_batches
from wildkey.engine.network import Network
from wildkey.engine.openblas import OpenBlasDense, why_no_openblas, without_its_own_threads
from wildkey.engine.samples import repeated
from wildkey.engine.steps import NEEDS_GPU, Step, StepLog, StepResult
from wildkey.engine.torch_internals import PackedLinear, room_to_compile, why_packing_fails
from wildkey.engine.trials import Comparison, Timed, judge, least_cosine, timed
from wildkey.engine.vit_layers import Dense, Gelu
from wildkey.engine.weights import BackbonePin

LEAST_AGREEMENT = 0.995  # a cosine between embeddings; bf16 gives 0.999

_PLAIN_ATTENTION_UP_TO = 336  # pixels; beyond it, attention maps outgrow a CPU's caches
_CUDNN_FIRST = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Runner:
    """A network on its device, from uint8 crops [crops, 3, size, size] on. It starts plain: eager, in fp32."""

    def __init__(self, pin: BackbonePin, network: Network, device: torch.device) -> None:
        self.pin, self.device, self.dtype = pin, device, torch.float32
        self.network = network.to(device)
        self._kernel_choice: Callable[[], AbstractContextManager[object]] = nullcontext
        self._graphs: GraphedForward | None = None
        # As wide as a crop and laid out like one, which lets a CPU take many pixels in one instruction.
        mean, std = (
            torch.tensor([[values] * pin.size], device=device).permute(2, 0, 1) for values in (pin.mean, pin.std)
        )
        self._scale, self._shift = 1 / (255 * std), -mean / std

    def embed(self, crops: Tensor) -> Tensor:
        return self._graphs(crops) if self._graphs else self._forward(crops)

    def patch_tokens(self, crops: Tensor) -> Tensor:
        with self._kernel_choice():
            return self.network.patch_tokens(self._normalise(crops))

    def use_half_precision(self, dtype: torch.dtype) -> None:
        self.network, self.dtype = self.network.to(dtype), dtype
        if self.device.type == "cpu" and self.pin.size <= _PLAIN_ATTENTION_UP_TO:
            self.network.use_plain_attention()

    def pack_weights(self) -> None:
        self._replace_linear_layers(PackedLinear)

    def use_openblas(self) -> None:
        helpers = ThreadPoolExecutor(torch.get_num_threads())  # its threads end when the network is dropped
        self._replace_linear_layers(partial(OpenBlasDense, helpers=helpers))
        self._kernel_choice = without_its_own_threads

    def prefer_cudnn_attention(self) -> None:
        self._kernel_choice = lambda: sdpa_kernel(_CUDNN_FIRST, set_priority=True)

    def compile_blocks(self) -> None:
        """The repeated block is compiled once for all its copies, when it first runs."""
        for block in self.network.blocks():
            block.compile()

    def capture_graphs(self, largest_batch: int) -> None:
        shape = largest_batch, self.pin.size, self.pin.size, 3
        crops = torch.empty(shape, dtype=torch.uint8, device=self.device).permute(0, 3, 1, 2)
        self._graphs = GraphedForward(self._forward, crops)

    def _replace_linear_layers(self, faster: Callable[[Tensor, Tensor | None, Gelu | None], nn.Module]) -> None:
        for name, layer in list(self.network.named_modules()):
            if isinstance(layer, Dense):
                self.network.set_submodule(name, faster(layer.weight, layer.bias, layer.gelu))
            elif type(layer) is nn.Linear and layer is not self.network.classifier:
                self.network.set_submodule(name, replacement := faster(layer.weight, layer.bias, None))
                replacement.weight = layer.weight.detach()  # some libraries' blocks read it directly

    def _forward(self, crops: Tensor) -> Tensor:
        with self._kernel_choice():
            return self.network(self._normalise(crops))

    def _normalise(self, crops: Tensor) -> Tensor:
        return crops.float().mul_(self._scale).add_(self._shift).to(self.dtype)


@dataclass(frozen=True)
class FastStep:
    name: Step
    apply: Callable[[Runner], None]
    why_not: str | None = None
    pays_at_once: bool = True  # otherwise it takes seconds to prepare, and waits for a warm-up
    batches: Sequence[int] = ()  # sizes that run code of their own, and so are checked too


def fast_steps(device: torch.device, dtype: torch.dtype, settings: Settings, largest_batch: int) -> list[FastStep]:
    """In the order in which they are applied, each on top of those before."""
    no_gpu = None if device.type == "cuda" else NEEDS_GPU
    no_half = None
    if dtype == torch.float32:
        no_half = "WILDKEY_PRECISION is fp32" if settings.precision == "fp32" else "this CPU doesn't compute in bf16"
    no_compiling = no_gpu or (None if settings.compile else "WILDKEY_COMPILE is false")
    return [
        FastStep("half precision", lambda runner: runner.use_half_precision(dtype), no_half),
        FastStep("packed weights", Runner.pack_weights, _why_not_pack(device, dtype)),
        FastStep("OpenBLAS", Runner.use_openblas, why_no_openblas(device, dtype)),
        FastStep("cuDNN attention", Runner.prefer_cudnn_attention, no_gpu or no_half, pays_at_once=False),
        # The second batch size compiles for any size, and one crop is a case of its own.
        FastStep("compiled blocks", Runner.compile_blocks, no_compiling, pays_at_once=False, batches=(3, 2, 1)),
        FastStep(
            "CUDA graphs",
            lambda runner: runner.capture_graphs(largest_batch),
            no_gpu,
            pays_at_once=False,
            batches=graph_batches(largest_batch),
        ),
    ]


def _why_not_pack(device: torch.device, dtype: torch.dtype) -> str | None:
    if device.type != "cpu":
        return "it is for CPUs"
    if not (torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()):
        return "it saves time only on a CPU with AVX-512"
    return why_packing_fails(dtype)


def apply_steps(runner: Runner, steps: Sequence[FastStep]) -> Runner:
    for step in steps:
        if step.why_not is None:
            step.apply(runner)
    return runner


class Tuner:
    """Applies the steps one by one, and compares each outcome with the plain network's on sample crops."""

    def __init__(self, load: Callable[[], Runner], crops: Tensor, largest_batch: int, *, hurried: bool = False) -> None:
        """A `hurried` one runs each step only once, so its timings are rough."""
        self._load, self._crops, self._largest_batch, self._hurried = load, crops, largest_batch, hurried
        self._runner, self.dropped_a_step = load(), False
        self._plain = self._before = self._latest = self._time()

    def tune(self, steps: Sequence[FastStep], log: StepLog) -> Runner:
        backbone, kept = self._runner.pin.id, []
        for step in steps:
            if step.why_not is not None:
                log.record(StepResult(step=step.name, backbone=backbone, on=False, why=step.why_not))
                continue
            with nullcontext() if step.pays_at_once else room_to_compile():
                result = judge(step.name, backbone, partial(self._try, step), LEAST_AGREEMENT)
            if log.record(result):
                kept.append(step)
                self._before = self._latest
            else:  # a step may stop halfway, so none is undone: the network is loaded afresh
                del self._runner
                self._runner, self.dropped_a_step = apply_steps(self._load(), kept), True
        return self._runner

    def _try(self, step: FastStep) -> Comparison:
        step.apply(self._runner)
        cosines = [
            least_cosine(self._runner.embed(repeated(self._crops, count)), repeated(self._plain.output, count))
            for count in step.batches
        ]
        self._latest = self._time()
        agreement = min([least_cosine(self._latest.output, self._plain.output), *cosines])
        return Comparison(agreement, self._before.seconds - self._latest.seconds)

    def _time(self) -> Timed:
        batches = self._crops.split(self._largest_batch)
        return timed(lambda: torch.cat([self._runner.embed(batch) for batch in batches]), once=self._hurried)
