"""Finding and opening stored bundles."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from wildkey.base.errors import InputError, ModelError, describe_invalid
from wildkey.base.files import file_sha256
from wildkey.base.settings import Settings
from wildkey.model.bundle import FORMAT, Bundle, Manifest
from wildkey.model.files import HASH_DIGITS_IN_NAME, read_parts
from wildkey.model.info import MANIFEST, Task

WITH_STARTER: tuple[Task, ...] = ("fungi", "plants")  # cover is learned from each site's own points


def starter_path(task: Task) -> Path:
    """The demonstration bundle: inside the installed wheel, or else in the checkout."""
    package = Path(__file__).parents[1]
    installed = package / "starters"
    return (installed if installed.is_dir() else package.parents[1] / "artifacts") / f"starter-{task}"


def bundle_path(task: Task, settings: Settings) -> Path:
    if task not in WITH_STARTER and getattr(settings, task) is None:
        raise InputError("Name a cover bundle, or set WILDKEY_COVER. `wildkey train cover` makes one from your points.")
    return getattr(settings, task) or starter_path(task)


def open_bundle(folder: Path | str, task: Task | None = None) -> Bundle:
    """Read a bundle into memory, after checking every file against its hash."""
    folder = Path(folder)
    while True:
        manifest, version = read_manifest(folder)
        if task and manifest.recipe.task != task:
            raise ModelError(f"{folder} is a bundle for {manifest.recipe.task}, but one for {task} is needed.")
        try:
            return replace(_read_checked(folder, manifest), folder=folder, version=version)
        except (ModelError, OSError):
            if read_manifest(folder)[1] == version:  # otherwise a save replaced the files while they were read
                raise


def read_manifest(folder: Path) -> tuple[Manifest, str]:
    """The manifest and the bundle's version."""
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"{folder} isn't a bundle: it has no {MANIFEST}.")
    content = (folder / MANIFEST).read_bytes()
    try:
        if (stated := json.loads(content)["format"]) > FORMAT:
            raise ModelError(f"{folder} has bundle format {stated}; this Wildkey reads {FORMAT}. Upgrade Wildkey.")
        return Manifest.model_validate_json(content), version_of(content)
    except ValidationError as error:
        raise ModelError(f"{folder} is damaged: {MANIFEST}: {describe_invalid(error)}") from None
    except (KeyError, TypeError, ValueError):
        raise ModelError(f"{folder} is damaged: {MANIFEST} isn't valid.") from None


def version_of(manifest_json: bytes) -> str:
    """The manifest holds every file's hash, so its own hash names the whole content."""
    return hashlib.sha256(manifest_json).hexdigest()[:HASH_DIGITS_IN_NAME]


def _read_checked(folder: Path, manifest: Manifest) -> Bundle:
    paths = {role: folder / stored.path for role, stored in manifest.files.items()}
    for role, path in paths.items():
        if not path.is_file() or file_sha256(path) != manifest.files[role].sha256:
            cause = "differs from its recorded hash" if path.is_file() else "is missing"
            raise ModelError(f"{folder} is damaged: {manifest.files[role].path} {cause}.")
    try:
        return read_parts(manifest, paths)
    except KeyError as error:
        raise ModelError(f"{folder} is damaged: {MANIFEST} doesn't list its {error.args[0]}.") from None
