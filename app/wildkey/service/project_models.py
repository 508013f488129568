"""The served models, as a project uses them."""

import logging
import threading
from collections.abc import Collection
from weakref import WeakKeyDictionary

from wildkey.base.errors import WildkeyError
from wildkey.engine.engine import Engine
from wildkey.model.bundle import Bundle
from wildkey.model.info import Task
from wildkey.model.loaded import LoadedModel
from wildkey.project.answering import Answerer
from wildkey.project.cover_model import ProjectCover, has_points
from wildkey.project.names import NameIndex
from wildkey.project.store import Project
from wildkey.service.models import Served, ServedModels
from wildkey.taxonomy.taxa import Taxa

log = logging.getLogger(__name__)


class ProjectModels:
    def __init__(self, project: Project, models: ServedModels, engine: Engine) -> None:
        self.project, self._models, self._engine = project, models, engine
        self._answerers: WeakKeyDictionary[LoadedModel, Answerer] = WeakKeyDictionary()
        self._indexes: WeakKeyDictionary[LoadedModel, NameIndex] = WeakKeyDictionary()
        self._choosing_cover = threading.Lock()
        self._cover: ProjectCover | None = None
        self._cover_start: Bundle | None = None

    @property
    def engine(self) -> Engine:
        return self._engine.for_background()

    @property
    def fixed_labels(self) -> list[str]:
        """Those of the served cover model, which the project's own starts from."""
        return [taxon.species for taxon in served.model.taxa] if (served := self.served("cover")) else []

    def served(self, task: Task, name: str | None = None) -> Served[LoadedModel] | None:
        """The model of this name if it is served, and else the job's default."""
        named = (each for each in self._models if (each.model.task, each.info.name) == (task, name))
        return next(named, None) or self._models.default(task)

    def answerer(self, served: Served[LoadedModel]) -> Answerer:
        if served.model not in self._answerers:
            model = type(served.model)(served.model.bundle, self.engine)
            self._answerers[served.model] = Answerer(self.project, model, served.info)
        return self._answerers[served.model]

    def cover(self) -> ProjectCover:
        """It starts from the served cover model, if there is one. Otherwise the first call may download a backbone."""
        start = served.model.bundle if (served := self.served("cover")) else None
        with self._choosing_cover:
            if self._cover is None or self._cover_start is not start:
                self._cover, self._cover_start = ProjectCover(self.project, start, self.engine), start
            return self._cover

    def update_cover(self, records: Collection[int]) -> None:
        """If that fails, as when the backbone can't be downloaded, the stored answers can still be exported."""
        try:
            if records and has_points(self.project):
                self.cover().catch_up(records)
        except WildkeyError as error:
            log.error("The plots' cover can't be measured: %s", error.code)

    def name_index(self, task: Task, name: str | None = None) -> NameIndex:
        if (served := self.served(task, name)) is None:
            return NameIndex(task, Taxa())
        return self._indexes.setdefault(served.model, NameIndex(task, served.model.taxa))
