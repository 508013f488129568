"""What long work on a project shares."""

import time
from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

Item = TypeVar("Item")

_LARGEST_BATCH = 100
_LONGEST_BATCH = 1.0  # seconds


class Track(Protocol):
    """Shows progress through the items, as `wildkey.base.console.track` does."""

    def __call__(self, items: Iterable[Item], total: int, description: str) -> Iterator[Item]: ...


def untracked(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    return iter(items)


def in_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Batches small enough that writing one holds nobody up, and that a killed process loses little."""
    batch: list[Item] = []
    started = time.monotonic()
    for item in items:
        batch.append(item)
        if len(batch) == _LARGEST_BATCH or time.monotonic() - started > _LONGEST_BATCH:
            yield batch
            batch, started = [], time.monotonic()
    if batch:
        yield batch
