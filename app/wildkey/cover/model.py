"""Measures cover in a photo of a plot: read its patch grid, and estimate from that."""

import logging

from wildkey.base.ticket import Ticket
from wildkey.cover.answer import CoverAnswer
from wildkey.cover.estimate import NOT_RANDOM, cover_answer
from wildkey.cover.options import CoverOptions
from wildkey.cover.points import GivenPoints
from wildkey.cover.reading import GridReader
from wildkey.engine.engine import Engine
from wildkey.model.bundle import Bundle
from wildkey.model.loaded import LoadedModel
from wildkey.photos.photo import Photo

log = logging.getLogger(__name__)


class CoverModel(LoadedModel):
    task = "cover"

    def __init__(self, bundle: Bundle, engine: Engine) -> None:
        super().__init__(bundle, engine)
        self.reader = GridReader(bundle, engine)
        self.embedder = self.reader.embedder

    def answer(
        self, photo: Photo, options: CoverOptions, ticket: Ticket, own: GivenPoints | None = None
    ) -> CoverAnswer:
        """The photo's `own` points correct it. Without them, any that the bundle learned in this photo do."""
        points = own.in_photo(photo, is_framed=options.corners is not None) if own else None
        grid = self.reader.read(photo, options.corners, ticket)
        with ticket.stage("answer"):
            answer = cover_answer(self.bundle, grid, points)
            if NOT_RANDOM in answer.notice:
                log.warning("%s: %s", photo.name, NOT_RANDOM)
            answer.preview = self._preview(photo, ticket) if options.preview else None
            return answer
