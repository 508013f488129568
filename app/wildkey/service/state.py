"""All that one worker process holds, and how it stays in step with the others."""

import gc
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from wildkey.base.errors import ModelError, WildkeyError
from wildkey.project.store import Project
from wildkey.service.clients import Clients
from wildkey.service.ledger import Ledger
from wildkey.service.metrics import Metrics
from wildkey.service.models import ServedModels
from wildkey.service.problems import RefusedError
from wildkey.service.project_models import ProjectModels
from wildkey.service.reloads import Reloads
from wildkey.service.settings import ServiceSettings
from wildkey.service.sharing import worker_engine

POLL_SECONDS = 0.1
_PHOTOS_READ_AT_ONCE = 4  # for a project's gallery, whose requests take no place in a queue
_THREADS_A_PLACE = 8  # threads start only when needed; the queues' places are what bounds them

log = logging.getLogger(__name__)


class Service:
    """It answers 503 until `warm_up` has run in every worker."""

    def __init__(self, settings: ServiceSettings, ledger: Ledger) -> None:
        self.settings, self.ledger = settings, ledger
        self._reloads, self._reloading = Reloads(ledger), threading.Lock()
        self._reload_met = self._reloads.last_asked
        self._reloads.note_met(self._reload_met)
        self.clients = Clients(settings, ledger)
        project = Project(settings.project) if settings.project else None
        self.engine = worker_engine(settings, ledger)
        self.models = ServedModels(settings, self.engine)
        self.project = ProjectModels(project, self.models, self.engine) if project else None
        self.photo_readers = threading.Semaphore(_PHOTOS_READ_AT_ONCE)
        self.metrics = Metrics(ledger, self.engine.batcher)
        self.threads = ThreadPoolExecutor(_THREADS_A_PLACE * settings.max_requests, "wildkey-request")
        self._warm = ledger["warm"]  # its common number is 1 once all workers have been warm together

    def warm_up(self) -> None:
        if self._warm.parts[self.ledger.worker]:  # a replacement has done so before it listens
            return
        self.models.warm_up()
        self._warm.set(1)
        if all(self._warm.parts) and not self._warm.common:
            self._warm.common = 1
            log.info("Ready at http://%s:%d/", self.settings.host, self.settings.port)

    def check_ready(self) -> None:
        if not self.engine.batcher.alive:
            raise RefusedError(503, ModelError.code, "The model's worker has stopped; restart the service.")
        if not self._warm.common:
            raise RefusedError(503, "loading", "The models are still loading.")

    def reload_everywhere(self) -> None:
        """Do as on SIGHUP, and return once every worker has. It blocks, so a route calls it through `call.run`."""
        asked = self._reloads.ask()
        self.reload_if_asked()
        while not self._reloads.is_met_everywhere(asked):
            time.sleep(POLL_SECONDS)

    def reload_if_asked(self) -> None:
        with self._reloading:
            if (asked := self._reloads.last_asked) == self._reload_met:
                return
            try:
                self.clients.reload()
            except WildkeyError as error:
                self._note_failed_reload("Kept the old keys", error, self.settings.keys_file)
            try:
                self.models.reload(self._note_failed_reload)
            except (WildkeyError, OSError) as error:
                self._note_failed_reload("Kept all the old bundles", error, *map(Path, self.settings.models))
            self._reload_met = asked
            self._reloads.note_met(asked)
            gc.collect()  # or a replaced model could keep its memory for hours
            log.info("Reloaded")

    def _note_failed_reload(self, outcome: str, error: Exception, *paths: Path | None) -> None:
        """The log holds no server path, so it gets only the last part of each."""
        cause = str(error) if isinstance(error, WildkeyError) else type(error).__name__
        for path in paths:
            if path is not None and path.name:
                cause = cause.replace(str(path), path.name)
        log.error("%s: %s", outcome, cause)
        self.metrics.count_failed_reload()
