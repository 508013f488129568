"""Running a fast step beside the plain way."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from wildkey.engine.steps import Step, StepResult

_MOST_TIMINGS, _SECONDS_FOR_TIMING = 3, 0.3
_LONGEST_CAUSE = 200


@dataclass(frozen=True)
class Timed:
    output: Tensor  # on the CPU
    seconds: float  # for each of its rows


@dataclass(frozen=True)
class Comparison:
    agreement: float
    seconds_saved: float | None = None


def timed(work: Callable[[], Tensor], *, once: bool = False) -> Timed:
    """The best of a few runs, since the first pays for more than the work. Slow work runs once."""
    times: list[float] = []
    while len(times) < (1 if once else _MOST_TIMINGS) and sum(times) < _SECONDS_FOR_TIMING:
        started = time.perf_counter()
        output = work().cpu()  # waits for the GPU
        times.append(time.perf_counter() - started)
    return Timed(output, min(times) / len(output))


def least_cosine(found: Tensor, expected: Tensor) -> float:
    """Between like rows of [rows, dimensions]. It is 0 if a number overflowed."""
    cosines = torch.cosine_similarity(found.cpu().double(), expected.cpu().double())
    return float(cosines.nan_to_num(0).min())


def judge(step: Step, backbone: str | None, compare: Callable[[], Comparison], least: float) -> StepResult:
    """A step is on if it runs, and its agreement with the plain way is at least `least`."""
    try:
        found = compare()
    except Exception as error:
        return StepResult(step=step, backbone=backbone, on=False, why=f"it failed ({_cause(error)})", fault="failed")
    agrees = found.agreement >= least
    return StepResult(
        step=step,
        backbone=backbone,
        on=agrees,
        why="it passed its check" if agrees else f"its agreement of {found.agreement:.4f} is under {least}",
        agreement=round(found.agreement, 6),
        milliseconds_saved=None if found.seconds_saved is None else round(1000 * found.seconds_saved, 3),
        fault=None if agrees else "disagreed",
    )


def _cause(error: Exception) -> str:
    """On one line, and without the machine's folders, since a service shows it to its clients."""
    message = re.sub(r"(/[\w.@+-]+)+/", "", " ".join(str(error).split()))
    return f"{type(error).__name__}: {message[:_LONGEST_CAUSE]}".removesuffix(": ")
