"""Every GPU test and benchmark, within eight minutes and with no downloads: python -m benchmarks.gpu

Each part runs in its own process. One that needs a missing package is skipped, and one that fails or runs out of time
doesn't stop the rest. This file needs only Python itself.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points, packages_distributions
from importlib.util import find_spec
from pathlib import Path
from threading import Event

ROOT = Path(__file__).parents[1]

_SPARE_SECONDS = 10  # for deleting the models
# These take the best device that they find, and start no server.
_TESTED = ("gpu", "fast_steps", "search", "engine", "backbones", "fungi", "plots")
_NEED_DOWNLOADS = ("hub_weights_that_differ", "packed_weights")
_TEST_PROCESSES = 4


@dataclass(frozen=True)
class Part:
    name: str
    modules: tuple[str, ...]  # what it imports
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class Stage:
    share: int  # of the time that is left when it starts, against the stages after it
    parts: tuple[Part, ...]  # they run side by side, so a timing has its stage to itself


def stages(scratch: Path, tiny: bool) -> list[Stage]:
    tasks = [task for task in ("fungi", "plants") if tiny or not (ROOT / "artifacts" / f"starter-{task}").is_dir()]
    no_starters = [word for task in tasks for word in (f"--{task}", "none")]
    command_line = "from wildkey.cli.main import main; main()"
    check = Part("wildkey check", ("wildkey.cli.main", "timm"), ("-c", command_line, "check", *no_starters))

    chosen = "holds_the_references" if tiny else f"not ({' or '.join(_NEED_DOWNLOADS)})"
    pytest = ["-m", "pytest", "-q", "--tb=short", "--continue-on-collection-errors", "-k", chosen]
    if find_spec("xdist") and not tiny:
        pytest += ["--numprocesses", str(_TEST_PROCESSES)]
    files = [f"tests/test_{name}.py" for name in _TESTED]
    tests = Part("tests", ("pytest", "hypothesis", "timm", "tests.kit"), (*pytest, *files))

    def timing(name: str, module: str, *needs: str) -> tuple[Part]:
        return (Part(name, (*needs, module, "timm"), ("-m", module, str(scratch), *["--tiny"] * tiny)),)

    return [
        Stage(5, (check, tests)),
        Stage(6, timing("speed through HTTP", "benchmarks.gpu_http", "wildkey.service.server", "uvicorn")),
        Stage(4, timing("the engine's speed", "benchmarks.gpu_speed")),
    ]


def missing_dependencies() -> list[str]:
    """All at once, for a machine that has to be handed its packages."""

    def plain(name: str) -> str:
        return re.split(r"[^\w.-]", name)[0].lower().replace("_", "-")

    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    installed = {plain(name) for names in packages_distributions().values() for name in names}
    return [name for name in map(plain, needed) if name not in installed]


def offline_environment(scratch: Path) -> dict[str, str]:
    """The checkout's code, with its commands registered even where it isn't installed."""
    if not entry_points(group="wildkey.commands"):
        commands = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["wildkey.commands"]
        (record := scratch / "wildkey-0.dist-info").mkdir()
        (record / "METADATA").write_text("Name: wildkey\nVersion: 0\n")
        lines = ["[wildkey.commands]", *(f"{name} = {target}" for name, target in commands.items())]
        (record / "entry_points.txt").write_text("\n".join(lines))
    paths = [ROOT / "app", ROOT / "offline_training", scratch, *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, paths)),
        "PYTHONUNBUFFERED": "1",
        "HF_HUB_OFFLINE": "1",
        "WILDKEY_CACHE_DIR": str(scratch / "cache"),
        "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),  # the parts share what they compile
    }


def run(part: Part, environment: dict[str, str], deadline: float, ending: Event) -> str:
    """Prints the part's output once it has ended, and returns its line of the summary."""
    started = time.monotonic()

    def python(*arguments: str) -> tuple[int | None, str]:
        """The status, which is None once time has run out, and the output."""
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            options = {"cwd": ROOT, "env": environment, "stdout": output, "stderr": output, "start_new_session": True}
            with subprocess.Popen([sys.executable, *arguments], **options) as process:
                while process.poll() is None and time.monotonic() < deadline and not ending.wait(0.1):
                    pass
                if (status := process.poll()) is None:
                    os.killpg(process.pid, signal.SIGKILL)  # with any server that it started
            output.seek(0)
            return status, output.read()

    if missing := re.search(r"No module named '(?!wildkey)(\w+)", python("-c", f"import {', '.join(part.modules)}")[1]):
        return f"{part.name}: skipped, as it needs {missing[1]}"
    status, output = python(*part.arguments)
    print(f"\n## {part.name}\n\n{output}", flush=True)
    outcome = "FAILED, out of time" if status is None else f"FAILED with status {status}" if status else "passed"
    return f"{part.name}: {outcome} ({time.monotonic() - started:.0f} s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=8)
    parser.add_argument("--tiny", action="store_true", help="small models and few tests, to try this command on a CPU")
    options = parser.parse_args()
    end, summary = time.monotonic() + 60 * options.minutes - _SPARE_SECONDS, []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool, ExitStack() as cleanup:
        cleanup.callback((ending := Event()).set)  # so that Ctrl-C stops the parts too
        environment, waiting = offline_environment(Path(scratch)), stages(Path(scratch), options.tiny)
        while waiting:
            stage, left = waiting.pop(0), end - time.monotonic()
            seconds = left * stage.share / (stage.share + sum(later.share for later in waiting))
            print(f"Starting {' and '.join(part.name for part in stage.parts)}: at most {seconds:.0f} s.", flush=True)
            deadline = time.monotonic() + seconds
            summary += pool.map(partial(run, environment=environment, deadline=deadline, ending=ending), stage.parts)
    if missing := missing_dependencies():
        summary.append(f"Not installed: {', '.join(missing)}.")
    print("\n## Summary\n", *summary, sep="\n")
    sys.exit(any("FAILED" in line for line in summary) or not any(": passed" in line for line in summary))


if __name__ == "__main__":
    main()
