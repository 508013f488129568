"""Logs as JSON lines. They hold no file name, query or server path."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

from wildkey.service.warnings import divert_warning

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    def __init__(self, worker: int | None) -> None:
        super().__init__()
        self._worker = worker

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
            "worker": self._worker,
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            frames = traceback.walk_tb(record.exc_info[2])
            entry["error"] = record.exc_info[0].__name__
            entry["trace"] = [f"{frame.f_globals.get('__name__')}:{line}" for frame, line in frames]
        return json.dumps({name: value for name, value in entry.items() if value is not None})


def log_as_json(worker: int | None = None) -> None:
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # unused, yet paid for each line
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(worker))
    handler.addFilter(divert_warning)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("wildkey", "uvicorn"):
        logging.getLogger(name).handlers.clear()
        logging.getLogger(name).setLevel(logging.INFO)
