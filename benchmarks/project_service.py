"""What the benchmarks of a served project share."""

import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

REPEATS = 9


@contextmanager
def serving(*options: object) -> Iterator[httpx2.Client]:
    """A client of `wildkey serve`, whose addresses start at /project."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("wildkey"), "serve", "--port", port, *options]
    http = httpx2.Client(base_url=f"http://127.0.0.1:{port}/project", trust_env=False, timeout=600)
    with http, subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not _is_ready(http, f"http://127.0.0.1:{port}/readyz"):
                time.sleep(0.2)
            yield http
        finally:
            server.terminate()


def milliseconds(request: Callable[[], httpx2.Response], repeats: int = REPEATS) -> list[int]:
    """The median and the slowest."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        request().raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    return [round(statistics.median(times)), round(max(times))]


def _is_ready(http: httpx2.Client, address: str) -> bool:
    with suppress(httpx2.TransportError):
        return http.get(address).is_success
    return False
