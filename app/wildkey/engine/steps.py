"""The record of the fast steps: which are on, and why any is off."""

import logging
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Step = Literal[
    "GPU", "half precision", "packed weights", "OpenBLAS", "cuDNN attention", "compiled blocks", "CUDA graphs",
    "GPU decoding", "index training", "index search", "graphed training", "all steps together", "patch tokens",
]  # fmt: skip

NEEDS_GPU = "it needs a CUDA GPU"

log = logging.getLogger(__name__)


class StepResult(BaseModel):
    """One way of saving time, and how it compared with the plain way on this machine."""

    model_config = ConfigDict(frozen=True)

    step: Step
    backbone: str | None = Field(None, description="Null for a step that all backbones share.")
    on: bool
    why: str
    agreement: float | None = Field(None, description="With the plain way, where 1 is the same. Null if it didn't run.")
    milliseconds_saved: float | None = Field(None, description="For each crop, photo, query or training step.")
    fault: Literal["failed", "disagreed"] | None = Field(None, description="Set if its check switched it off.")

    def __str__(self) -> str:
        subject = self.step[0].upper() + self.step[1:] + (f" for {self.backbone}" if self.backbone else "")
        return f"{subject}: {'on' if self.on else 'off'}, as {self.why}."


class StepLog:
    """The latest result of each step. One that fails its check is logged as a warning."""

    def __init__(self) -> None:
        self._results: dict[tuple[Step, str | None], StepResult] = {}

    def record(self, result: StepResult) -> bool:
        """Returns whether the step is on."""
        key = result.step, result.backbone
        if self._results.get(key) != result:
            log.log(logging.WARNING if result.fault else logging.INFO, "%s", result)
        self._results[key] = result
        return result.on

    def results(self) -> list[StepResult]:
        return list(self._results.values())
