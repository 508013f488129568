"""Between jobs, storing the cover of the plots that people have labelled, so that exports have what they saw."""

import logging
import time
from collections import deque

from wildkey.base.errors import WildkeyError
from wildkey.project.changes import last_change
from wildkey.project.cover_labels import stored_labels
from wildkey.project.cover_model import Labelling, plots_behind
from wildkey.project.cover_views import MOST_READ_AT_ONCE
from wildkey.project.entries import read_entries
from wildkey.service.project_models import ProjectModels

_QUIET_SECONDS = 5.0  # after the last change, so that it keeps out of the way of a person who is labelling

log = logging.getLogger(__name__)


class CoverUpkeep:
    """What is due follows from the project itself, so nothing is forgotten when the service is killed."""

    def __init__(self, models: ProjectModels) -> None:
        self._models, self._project = models, models.project
        self._state: object = None
        self._changed_at, self._is_done = 0.0, False

    def step(self) -> bool:
        """Does one photo's work, if any is due, and says whether it did."""
        start = self._models.served("cover")
        with self._project.reading() as database:
            state = last_change(database), stored_labels(database).revision, start and start.info
        if state != self._state:
            self._state, self._changed_at, self._is_done = state, time.monotonic(), False
        try:
            return not self._is_done and self._work()
        except WildkeyError as error:  # such as a backbone that can't be downloaded; the next change tries again
            log.error("The labelled plots' cover can't be measured: %s", error.code)
            self._is_done = True
            return False

    def _work(self) -> bool:
        with self._project.reading() as database:
            labelling = Labelling.read(database)
        if not labelling.bases:
            self._is_done = True
            return False
        cover = self._models.cover()
        if len(unread := cover.unread(labelling)) > MOST_READ_AT_ONCE:  # no request will read so many
            cover.read_points(next(read_entries(self._project.reading, unread[:1])))
            return True
        if time.monotonic() - self._changed_at < _QUIET_SECONDS:
            return False
        bundle = cover.fitted()
        with self._project.reading() as database:
            due = plots_behind(database, bundle.version, labelling.bases) if bundle else []
        if bundle and due:
            deque(cover.measure(bundle, due[:1]), maxlen=0)
        self._is_done = not due
        return bool(due)
