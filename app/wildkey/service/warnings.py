"""The library's warnings are for whoever asked for the work. They may name files, so they stay out of the log."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote

WARNINGS_HEADER = "X-Warnings"

_FOR_THE_OPERATOR = ("wildkey.engine", "wildkey.service")
_LONGEST_HEADER = 3000  # bytes; a proxy may refuse an answer whose headers pass 4 KB

_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Those of this request or thread."""
    token = _collected.set(warnings := [])
    try:
        yield warnings
    finally:
        _collected.reset(token)


def divert_warning(record: logging.LogRecord) -> bool:
    """A filter for the log's handler. False where the record was collected instead."""
    is_for_user = record.name.startswith("wildkey.") and not record.name.startswith(_FOR_THE_OPERATOR)
    if (warnings := _collected.get()) is None or record.levelno != logging.WARNING or not is_for_user:
        return True
    warnings.append(record.getMessage())
    return False


def as_header(warnings: Sequence[str]) -> str:
    """A percent-encoded JSON list. Its texts are cut short until it fits."""
    length = _LONGEST_HEADER
    while True:
        texts = [text if len(text) <= length else f"{text[:length]}…" for text in warnings]
        header = quote(json.dumps(texts, ensure_ascii=False), safe=" ,.:;[]\"'", errors="replace")
        if len(header) <= _LONGEST_HEADER or not length:
            return header
        length = length * 3 // 4
