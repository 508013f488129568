"""A record of slow checks that have passed, so that the next command needn't repeat them."""

import hashlib
from contextlib import suppress
from pathlib import Path


class PassedChecks:
    """An empty file for each. A check is named by a tuple of everything that its outcome depends on."""

    def __init__(self, cache_dir: Path) -> None:
        self._folder = cache_dir / "passed-checks"

    def __contains__(self, check: tuple[object, ...]) -> bool:
        with suppress(OSError):
            return self._file(check).exists()
        return False

    def add(self, check: tuple[object, ...]) -> None:
        with suppress(OSError):  # without a cache folder, every start checks again
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file(check).touch()

    def _file(self, check: tuple[object, ...]) -> Path:
        return self._folder / hashlib.blake2b(repr(check).encode(), digest_size=16).hexdigest()
