"""Warnings about users' data are for whoever asked for the work. They name files, so they stay out of the log."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote

WARNINGS_HEADER = "X-Warnings"

_ABOUT_USERS_DATA = tuple(f"wildkey.{folder}." for folder in ("tables", "cover", "records", "project"))
_LONGEST_HEADER = 3000  # bytes; a proxy may refuse an answer whose headers pass 4 KB

_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Those of this request or thread."""
    warnings: list[str] = []
    token = _collected.set(warnings)
    try:
        yield warnings
    finally:
        _collected.reset(token)


def divert_warning(record: logging.LogRecord) -> bool:
    """A filter for the log's handler. False for a record that stays out of the log."""
    if record.levelno != logging.WARNING or not record.name.startswith(_ABOUT_USERS_DATA):
        return True
    if (warnings := _collected.get()) is not None:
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
