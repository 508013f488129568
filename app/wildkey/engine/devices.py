"""Choosing the device and its number format, and sizing work to it."""

import re
import subprocess
from collections.abc import Sequence

import torch

from wildkey.base.errors import ModelError
from wildkey.base.settings import Settings
from wildkey.engine.steps import StepLog, StepResult
from wildkey.engine.torch_internals import cpu_computes_in_bf16

_GPU_BYTES_A_PIXEL = 60  # with room left for the backbones
_DRIVER_FOR_CUDA = {"12": 525, "13": 580}


def choose_device(settings: Settings, steps: StepLog) -> torch.device:
    """A GPU that is there but can't be used is an error if it was asked for, and else a warning."""
    cpu = torch.device("cpu")
    if settings.device == "cpu":
        steps.record(StepResult(step="GPU", on=False, why="the CPU was asked for"))
        return cpu
    index = settings.card
    if index >= torch.cuda.device_count():
        why = "torch finds no such GPU" if torch.version.cuda else "this torch has no CUDA, so finds no such GPU"
        if settings.device != "auto":
            raise ModelError(
                f"Device {settings.device} was asked for, but {why}. Check the driver, or set WILDKEY_DEVICE=cpu."
            )
        steps.record(StepResult(step="GPU", on=False, why=why.replace("no such GPU", "no GPU")))
        return cpu
    if problem := _gpu_problem(index):
        if settings.device != "auto":
            raise ModelError(f"The GPU can't be used, as {problem}, or set WILDKEY_DEVICE=cpu.")
        steps.record(StepResult(step="GPU", on=False, why=f"{problem}. Until then the CPU is used", fault="failed"))
        return cpu
    steps.record(StepResult(step="GPU", on=True, why=f"torch can use the {torch.cuda.get_device_name(index)}"))
    return torch.device("cuda", index)


def _gpu_problem(index: int) -> str | None:
    """Cards are counted without starting CUDA, so one behind an old driver is counted too."""
    if not torch.version.cuda:  # an AMD card, behind torch's CUDA interface
        return None
    if not torch.cuda.is_available():
        return driver_problem(driver_version(), torch.version.cuda)
    name, capability = torch.cuda.get_device_name(index), torch.cuda.get_device_capability(index)
    return card_problem(name, capability, torch.cuda.get_arch_list())


def driver_problem(driver: str | None, cuda: str) -> str:
    """Why CUDA doesn't start on a machine that has a card."""
    needed = _DRIVER_FOR_CUDA.get(cuda.partition(".")[0])
    if driver and needed and int(driver.partition(".")[0]) >= needed:
        return f"CUDA {cuda} doesn't start with NVIDIA driver {driver}. Restart the machine or its container"
    wanted = f"NVIDIA driver {needed} or later" if needed else "a newer NVIDIA driver"
    found = f", and this machine has {driver}" if driver else ""
    return f"this torch is built for CUDA {cuda}, which needs {wanted}{found}. Update the driver"


def card_problem(name: str, capability: tuple[int, int], architectures: Sequence[str]) -> str | None:
    """Code for `sm_XY` runs on cards X.Y to X.9, and code for `compute_XY` on any from X.Y."""
    built = [(kind, divmod(int(number), 10)) for kind, number in re.findall(r"([a-z]+)_(\d+)", " ".join(architectures))]
    if not built or any(of <= capability and (kind == "compute" or of[0] == capability[0]) for kind, of in built):
        return None
    supported = ", ".join(f"{major}.{minor}" for major, minor in sorted({of for _, of in built}))
    return (
        f"the {name} has compute capability {capability[0]}.{capability[1]}, and this torch is built for {supported}. "
        "Use such a card or a build of torch for this one"
    )


def driver_version() -> str | None:
    command = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    found = re.match(r"\d+(\.\d+)*", answer)
    return found[0] if found else None


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return torch.cpu.get_capabilities().get("cpu_name", "")


def choose_dtype(device: torch.device, settings: Settings) -> torch.dtype:
    """Half precision wherever the hardware computes in it."""
    if settings.precision == "fp32":
        return torch.float32
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if cpu_computes_in_bf16() else torch.float32


def batch_pixels(device: torch.device, settings: Settings) -> int:
    """Input pixels to a batch: what keeps a CPU's caches warm, or what fits the card."""
    if device.type == "cpu":
        return 8 * 224**2 * max(1, torch.get_num_threads() // 4)
    return int(min(32, max(4, 2 * gpu_bytes(device, settings) / 1e9)) * 518**2)


def pixel_budget(device: torch.device, settings: Settings) -> int:
    """Photos are cut on the device, in floats on a GPU, so a small card holds fewer."""
    if device.type == "cpu":
        return settings.pixel_budget
    return min(settings.pixel_budget, gpu_bytes(device, settings) // _GPU_BYTES_A_PIXEL)


def gpu_bytes(device: torch.device, settings: Settings) -> int:
    """The card's memory, or the cap on it."""
    total = torch.cuda.get_device_properties(device).total_memory
    return min(total, int(settings.gpu_memory_gb * 1e9)) if settings.gpu_memory_gb else total
