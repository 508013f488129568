"""Running the service, in this process or in several. Only workers import torch."""

import ipaddress
import logging
import os
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from socket import socket

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors.multiprocess import Multiprocess, Process

from wildkey.base.errors import InputError, WildkeyError
from wildkey.project.store import Project
from wildkey.service.connections import BoundedProtocol
from wildkey.service.ledger import Ledger, SharedMemory
from wildkey.service.logs import log_as_json
from wildkey.service.reloads import Reloads
from wildkey.service.settings import ServiceSettings

log = logging.getLogger(__name__)


def serve(settings: ServiceSettings) -> None:
    """It listens at once, loads in the background, reloads on SIGHUP, and ends if the models can't be loaded."""
    log_as_json()
    if settings.project:
        refuse_open_project(settings)
        Project(settings.project, create=True)  # made or brought up to date once, before any worker opens it
    memory = SharedMemory(settings.workers)
    if settings.workers == 1:
        _serve_here(settings, memory)
    else:
        with tempfile.TemporaryDirectory(prefix="wildkey-metrics-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            Supervisor(settings, memory).run()
    if memory.failure:
        raise WildkeyError(memory.failure)


def refuse_open_project(settings: ServiceSettings) -> None:
    host = settings.published_host or settings.host
    try:
        is_local = ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        is_local = host.lower() == "localhost"
    if not is_local and not settings.needs_key:
        raise InputError(
            f"A project holds exact places and can be changed, so serving it at {host} needs a key (`wildkey keys`). "
            "If a port mapping or a proxy already keeps others out, set WILDKEY_PUBLISHED_HOST=127.0.0.1."
        )


def _serve_here(settings: ServiceSettings, memory: SharedMemory) -> None:
    Reloads(Ledger(memory)).ask_on_sighup()
    # uvicorn repeats the signal once it has finished. Python's own way out could abort while torch is still loading.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    server = uvicorn.Server(_config(settings, lambda: worker.app))
    listener = _listen(server.config)
    from wildkey.service.worker import Worker

    worker = Worker(settings, Ledger(memory))
    with worker.service.engine:
        worker.start(stop=lambda: setattr(server, "should_exit", True))
        server.run([listener])


def _config(settings: ServiceSettings, make_app: Callable[[], ASGIApp]) -> uvicorn.Config:
    return uvicorn.Config(
        make_app,
        settings.host,
        settings.port,
        factory=True,
        workers=settings.workers,
        http=partial(BoundedProtocol, settings.upload_timeout),  # type: ignore[arg-type]
        ws="none",
        proxy_headers=False,
        log_config=None,
        access_log=False,
    )


def _listen(config: uvicorn.Config) -> socket:
    """Before torch is imported, so that a port that is taken is reported at once. Early callers wait their turn."""
    listener = config.bind_socket()
    listener.listen(config.backlog)
    return listener


def _make_app_in_worker(settings: ServiceSettings, memory: SharedMemory, number: int) -> ASGIApp:
    from wildkey.service.worker import start_supervised

    log_as_json(worker=number)
    return start_supervised(settings, Ledger(memory, number))


class Supervisor(Multiprocess):
    """uvicorn's, but SIGHUP reloads in place, and a worker is replaced only if it had loaded its models."""

    def __init__(self, settings: ServiceSettings, memory: SharedMemory) -> None:
        self._ledger = Ledger(memory)
        self._configs = [
            _config(settings, partial(_make_app_in_worker, settings, memory, number))
            for number in range(settings.workers)
        ]
        super().__init__(self._configs[0], [_listen(self._configs[0])])
        Reloads(self._ledger).ask_on_sighup()

    def init_processes(self) -> None:
        self.processes = [self._start(config) for config in self._configs]

    def keep_subprocess_alive(self) -> None:
        memory = self._ledger.memory
        for number, process in enumerate(self.processes):
            if memory.failure or self.should_exit.is_set() or process.exitcode is None:
                continue
            if self._ledger["warm"].parts[number]:
                log.error("Worker %d ended with status %d, and is being replaced", number, process.exitcode)
                memory.forget(number)
                self.processes[number] = self._start(self._configs[number])
            elif not memory.failure:
                memory.failure = (
                    f"A worker ended with status {process.exitcode} while it loaded the models. "
                    "If memory ran out, ask for fewer --workers."
                )
        if memory.failure:
            self.should_exit.set()

    def terminate_all(self) -> None:
        for listener in self.sockets:  # or new connections would wait on it, unanswered
            listener.close()
        super().terminate_all()

    def handle_ttin(self) -> None:
        """The number of workers is fixed, since each has its share of the limits."""

    def handle_ttou(self) -> None:
        """As above."""

    def _start(self, config: uvicorn.Config) -> Process:
        process = Process(config, self.sockets)
        with _sighup_blocked():
            process.start()
        return process


@contextmanager
def _sighup_blocked() -> Iterator[None]:
    """A process that starts meanwhile stays so, and survives a SIGHUP that is sent to the whole process group."""
    if not hasattr(signal, "SIGHUP"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
