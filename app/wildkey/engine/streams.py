"""CUDA streams, on which different kinds of work overlap."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

_HIGH_PRIORITY = -1  # torch keeps these streams apart from those on which graphs are captured


def current_gpu(device: torch.device) -> AbstractContextManager[object]:
    """Graphs and streams go to the thread's current GPU, whatever their tensors' device."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


class SideStream:
    """A CUDA stream for one kind of work, so that decoding, cutting and the model overlap. On a CPU it does nothing.

    A block of work waits for what its caller has queued, and is finished when the block ends. So any stream may read
    its results, and its inputs may be freed.
    """

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device, priority=_HIGH_PRIORITY) if device.type == "cuda" else None

    def running(self) -> AbstractContextManager[None]:
        return nullcontext() if self._stream is None else self._running(self._stream)

    def wait_until_idle(self) -> None:
        """Also for what the caller has queued."""
        with self.running():
            pass

    @staticmethod
    @contextmanager
    def _running(stream: torch.cuda.Stream) -> Iterator[None]:
        stream.wait_stream(torch.cuda.current_stream(stream.device))
        with torch.cuda.device(stream.device), torch.cuda.stream(stream):
            try:
                yield
            finally:
                finished = torch.cuda.Event(blocking=True)  # the thread sleeps, where a stream's own wait would spin
                finished.record(stream)
                finished.synchronize()
