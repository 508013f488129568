"""Matrix products through NumPy's OpenBLAS, for the CPUs on which it is a quarter faster than torch's MKL."""

from concurrent.futures import Executor
from contextlib import AbstractContextManager
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wildkey.engine.devices import device_name
from wildkey.engine.vit_layers import Dense, Gelu

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

Matrix = NDArray[np.float32]

_LEAST_SHARE = 20_000_000  # multiplications; a smaller share of a product isn't worth waking a thread for


class OpenBlasDense(Dense):
    """Shares each product out among as many threads as torch has. Run it within `without_its_own_threads`."""

    def __init__(self, weight: Tensor, bias: Tensor | None, gelu: Gelu | None, *, helpers: Executor) -> None:
        super().__init__(weight, bias, gelu)
        self._helpers = helpers

    def product(self, rows: Tensor) -> Tensor:
        output = rows.new_empty(*rows.shape[:-1], len(self.weight))
        left, right, out = (each.reshape(-1, each.shape[-1]).numpy() for each in (rows, self.weight, output))
        count = max(1, min(torch.get_num_threads(), left.size * len(right) // _LEAST_SHARE))
        if len(left) > len(right):
            shares = [(left[part], right.T, out[part]) for part in _slices(len(left), count)]
        else:
            shares = [(left, right[part].T, out[:, part]) for part in _slices(len(right), count)]
        others = [self._helpers.submit(_multiply, *share) for share in shares[1:]]
        _multiply(*shares[0])
        for other in others:
            other.result()
        return output if self.bias is None else output.add_(self.bias)


def _multiply(left: Matrix, right: Matrix, out: Matrix) -> None:
    np.matmul(left, right, out=out)


def _slices(length: int, count: int) -> list[slice]:
    return [slice(length * at // count, length * (at + 1) // count) for at in range(count)]


def why_no_openblas(device: torch.device, dtype: torch.dtype) -> str | None:
    """MKL keeps its best AVX2 kernels for Intel's CPUs. With AVX-512, packed weights are faster than either."""
    is_amd = device.type == "cpu" and "AMD" in device_name(device)
    if not (is_amd and torch.backends.cpu.get_cpu_capability() == "AVX2" and dtype == torch.float32):
        return "it saves time only on an AMD CPU without AVX-512"
    if not torch.backends.mkl.is_available():
        return "this torch doesn't use MKL"
    return None if _openblas().info() else "this NumPy doesn't use OpenBLAS"


def without_its_own_threads() -> AbstractContextManager[object]:
    """OpenBLAS's threads spin while they wait, which makes it several times slower once anything else needs a core."""
    return _openblas().limit(limits=1)


@cache
def _openblas() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(internal_api="openblas")
