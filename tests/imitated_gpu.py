"""A CUDA card imitated on the CPU, so that the GPU's code runs on every machine.

Tensors compute on the CPU, but remember which device they were sent to, and break as they would on a card: when
devices are mixed, when NumPy is handed one, or when a graph being captured waits for a result. Graphs really replay.
Streams, compiled blocks and NVIDIA's own kernels aren't imitated, so this finds no race and says nothing of speed.

`python -m pytest -p tests.imitated_gpu FILE` runs any tests on it that start no other process.
"""

import math
import threading
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
import torch._dynamo  # it must see the real classes as it loads
import torchvision
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CARD = torch.device("cuda", 0)

_SHARED_MEMORY_FLOATS = 48 * 1024 // 4
_TAKE_ANY_DEVICES = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}
_WAIT_FOR_THE_CARD = {"item", "tolist", "nonzero", "unique", "bincount", "__bool__", "__float__", "__int__"}
_capturing = threading.local()


def _tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def _is_on_card(tensor):
    return not tensor.is_mkldnn and hasattr(tensor.untyped_storage(), "on_card")


def _put_on_card(result):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_card = True
    return result


def _refuse_while_capturing(name):
    if getattr(_capturing, "calls", None) is not None:
        raise RuntimeError(f"{name}: operation not permitted when stream is capturing")


class _Devices(TorchFunctionMode):
    def __torch_function__(self, function, _, arguments=(), options=None):
        name, options = function.__name__, dict(options or {})
        if name == "__get__":
            return _attribute(function, arguments[0])
        if name in ("to", "cpu", "cuda"):
            return _moved(name, *arguments, **options)
        if (device := options.get("device")) is None:
            on_card = any(map(_is_on_card, _tensors(arguments, options)))
        elif on_card := torch.device(device).type == "cuda":
            options["device"] = "cpu"
            if name in ("tensor", "as_tensor"):
                _refuse_while_capturing(name)
                return _put_on_card(function(*arguments, **options).clone())
        if not on_card:
            return function(*arguments, **options)
        if device is None:
            _check(name, arguments, options)
        result = _recorded(function, arguments, options)
        return result if name in _TAKE_ANY_DEVICES else _put_on_card(result)


def _attribute(getter, tensor):
    name, value = getattr(getter.__self__, "__name__", ""), getter(tensor)
    if name not in ("device", "is_cuda", "is_cpu", "grad") or not _is_on_card(tensor):
        return value
    return {"device": CARD, "is_cuda": True, "is_cpu": False, "grad": _put_on_card(value)}[name]


def _moved(name, tensor, *arguments, **options):
    device, dtype, copy = torch.device(name) if name != "to" else None, None, options.pop("copy", False)
    if name == "to" and arguments and isinstance(like := arguments[0], torch.Tensor):
        device, dtype = CARD if _is_on_card(like) else like.device, like.dtype
    elif name == "to":
        device, dtype, *_ = torch._C._nn._parse_to(*arguments, **options)
    on_card = _is_on_card(tensor) if device is None else device.type == "cuda"
    if crosses := on_card != _is_on_card(tensor):
        _refuse_while_capturing(name)
    target = tensor.device if on_card else device
    result = _recorded(torch.Tensor.to, (tensor, target, dtype), {"copy": copy or crosses})
    return _put_on_card(result) if on_card else result


def _check(name, arguments, options):
    """Raises what a card would, for a call that has at least one tensor on it."""
    if name in ("numpy", "__array__"):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")
    if name in _WAIT_FOR_THE_CARD:
        _refuse_while_capturing(name)
    if name == "interpolate" and options.get("antialias"):
        _check_resizing(arguments[0], options["size"] or arguments[1])
    together = _tensors(arguments, options)
    if name in ("__getitem__", "__setitem__") and _is_on_card(arguments[0]):  # its indices may be on the CPU
        together = _tensors(arguments[2:]) if _tensors(arguments[1]) else []
    elif name == "__setitem__" and not _tensors(arguments[1]):  # a plain copy
        together = []
    if name not in _TAKE_ANY_DEVICES and any(each.ndim and not _is_on_card(each) for each in together):
        raise RuntimeError(f"{name}: expected all tensors to be on the same device, but found cuda:0 and cpu")


def _check_resizing(pictures, size):
    """The card's bicubic kernel takes only floats, and keeps a block's weights in shared memory."""
    down, across = (1 + 2 * math.ceil(2 * max(1, old / new)) for old, new in zip(pictures.shape[2:], size, strict=True))
    if not pictures.is_floating_point():
        raise RuntimeError(f"upsample_bicubic2d_aa is not implemented for {pictures.dtype}")
    if 32 * across + 33 * down > _SHARED_MEMORY_FLOATS:
        raise RuntimeError("Please reduce the scale factor. Too much shared memory required")


def _recorded(function, arguments, options):
    result = function(*arguments, **options)
    if getattr(_capturing, "calls", None) is not None:
        _capturing.calls.append((function, arguments, options, result))
    return result


class _Graph:
    """Replays its calls on the very tensors that they had, so it sees only what is copied into those."""

    def __init__(self):
        self.calls = []

    @torch.inference_mode()
    def replay(self):
        with torch._C.DisableTorchFunction():
            for function, arguments, options, result in self.calls:
                for old, new in zip(_tensors(result), _tensors(function(*arguments, **options)), strict=True):
                    if old.data_ptr() != new.data_ptr():
                        old.copy_(new)


@contextmanager
def _capture(graph, **_):
    _capturing.calls = graph.calls
    try:
        yield
    finally:
        _capturing.calls = None


def _graph_a_module(module, sample, **_):
    with _capture(_Graph()):
        module(*sample)


def _nothing(*_, **__):
    pass


class _Stream:
    """Or an event."""

    device = CARD
    __init__ = wait_stream = record = synchronize = is_capturing = _nothing


@contextmanager
def imitated_gpu():
    card = SimpleNamespace(name="imitated card", major=9, minor=0, total_memory=2 * 10**9)
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "get_arch_list": ["sm_90"],
        "get_device_name": card.name,
        "get_device_capability": (card.major, card.minor),
        "get_device_properties": card,
        "graph_pool_handle": None,
        "set_per_process_memory_fraction": None,
        "synchronize": None,
        "device": nullcontext(),
        "stream": nullcontext(),
    }
    stand_ins = {name: lambda *_, answer=answer, **__: answer for name, answer in answers.items()}
    stand_ins |= dict.fromkeys(("Stream", "Event", "current_stream"), _Stream)
    stand_ins |= {"CUDAGraph": _Graph, "graph": _capture, "make_graphed_callables": _graph_a_module}
    run, decode_jpeg = threading.Thread.run, torchvision.io.decode_jpeg

    def run_with_the_card(thread):
        with _Devices():
            run(thread)

    with (
        mock.patch.multiple(torch.cuda, **stand_ins),
        mock.patch.object(torch.accelerator, "current_stream", _Stream),
        mock.patch.object(torch.version, "cuda", "13.0"),
        mock.patch.object(torch.Tensor, "record_stream", _nothing),
        mock.patch.object(torch.nn.Module, "compile", _nothing),
        mock.patch.object(torchvision.io, "decode_jpeg", lambda data, mode, to: decode_jpeg(data, mode).to(to)),
        mock.patch.object(threading.Thread, "run", run_with_the_card),
        _Devices(),
    ):
        yield


def pytest_configure(config):
    (running := ExitStack()).enter_context(imitated_gpu())
    config.add_cleanup(running.close)
