"""Finding a backbone's files, and pinning them so that a bundle always gets the same ones."""

import hashlib
import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from wildkey.base.errors import ModelError
from wildkey.base.files import file_sha256
from wildkey.engine.hub import cached_folder, download, download_files
from wildkey.engine.passed_checks import PassedChecks

Library = Literal["timm", "transformers", "open_clip"]

_CONFIGS = ["config.json", "preprocessor_config.json", "open_clip_config.json"]
_WEIGHTS: dict[Library, list[str]] = {
    "timm": ["model.safetensors", "pytorch_model.bin"],
    "transformers": ["model*.safetensors*", "pytorch_model*.bin*"],
    "open_clip": ["open_clip_model.safetensors", "open_clip_pytorch_model.bin"],
}
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class BackbonePin(BaseModel):
    """Everything that decides a backbone's output."""

    model_config = ConfigDict(frozen=True)

    id: str
    library: Library
    revision: str | None  # None for a model from a local folder, which travels inside the bundle
    files: dict[str, str]  # name -> SHA-256
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    pre_logits: bool = False  # take what the model's own classifier reads
    licence: str = "unknown"

    @property
    def fingerprint(self) -> str:
        deciding = self.model_dump(exclude={"id", "revision", "licence"})
        return hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).hexdigest()

    @property
    def non_commercial(self) -> bool:
        return bool(re.search(r"\bnc\b|non-?commercial", self.licence, re.IGNORECASE))


def pin_backbone(source: str, size: int | None = None, *, pre_logits: bool = False) -> tuple[BackbonePin, Path]:
    """Pin a hub id or a local folder as it is now. Returns the pin and the folder of its files."""
    source = source.removeprefix("hf-hub:").removeprefix("hf_hub:")
    local = Path(source).is_dir()
    folder = Path(source) if local else download(source, None, [*_CONFIGS, "README.md"])
    revision = None if local else folder.name
    library, preprocessing = _read_config(folder, source)
    weights: list[Path] = []
    for pattern in _WEIGHTS[library]:
        if not local:
            download(source, revision, [pattern])
        if weights := sorted(folder.glob(pattern)):
            break
    else:
        raise ModelError(f"{source}: found no weights ({' or '.join(_WEIGHTS[library])}).")
    if not (size := size or preprocessing["size"]):
        raise ModelError(f"{source}: the model states no input size; give one, as in {source}@224.")
    configs = [folder / name for name in _CONFIGS if (folder / name).is_file()]
    pin = BackbonePin(
        id=folder.resolve().name if local else source,
        library=library,
        revision=revision,
        files={path.name: file_sha256(path) for path in configs + weights},
        size=size,
        mean=preprocessing["mean"] or _IMAGENET_MEAN,
        std=preprocessing["std"] or _IMAGENET_STD,
        pre_logits=pre_logits,
        licence=_card_licence(folder) or preprocessing.get("licence") or "unknown",
    )
    return pin, folder


def fetch_pinned(pin: BackbonePin) -> Path:
    """The folder of a hub model's pinned files, once their hashes are checked. Cached files need no network."""
    with pinned_folder(pin) as folder:
        return folder


@contextmanager
def pinned_folder(pin: BackbonePin, passed: PassedChecks | None = None) -> Iterator[Path]:
    """The same folder at once, so that loading and hashing overlap. The block raises at its end if a hash differs.

    A file that has `passed` before, and hasn't been touched since, isn't hashed again.
    """
    folder = cached_folder(pin.id, pin.revision, pin.files) or download_files(pin.id, pin.revision, pin.files)
    with ThreadPoolExecutor(1, "wildkey-hash") as pool:
        checked = pool.submit(_check_hashes, pin, folder, passed)
        if any(".bin" in name for name in pin.files):  # a pickle isn't opened unchecked
            checked.result()
        try:
            yield folder
        finally:
            checked.result()


def _check_hashes(pin: BackbonePin, folder: Path, passed: PassedChecks | None) -> None:
    for name, digest in pin.files.items():
        file = (folder / name).stat()
        check = digest, file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns
        if passed is not None and check in passed:
            continue
        if file_sha256(folder / name) != digest:
            raise ModelError(
                f"{pin.id}: the cached {name} differs from the one that the bundle was trained with. "
                "Delete the model from the Hugging Face cache to download it again."
            )
        if passed is not None:
            passed.add(check)


def _read_config(folder: Path, source: str) -> tuple[Library, dict[str, Any]]:
    """The model's library, and its own size, mean and standard deviation."""
    try:
        configs: list[dict[str, Any]] = [
            json.loads((folder / name).read_bytes()) if (folder / name).is_file() else {} for name in _CONFIGS
        ]
    except ValueError as error:
        raise ModelError(f"{source}: a config file isn't valid JSON ({error}).") from None
    config, processor, clip = configs
    if clip:
        stated = clip.get("preprocess_cfg", {})
        size = clip["model_cfg"]["vision_cfg"].get("image_size")
        return "open_clip", {"size": size, "mean": stated.get("mean"), "std": stated.get("std")}
    if "architecture" in config:
        stated = config.get("pretrained_cfg", config)
        licence = stated.get("license")
        if not {"input_size", "mean", "std"} <= set(stated):
            import timm

            usual = timm.get_pretrained_cfg(config["architecture"])
            stated = (usual.to_dict() if usual else {}) | stated
        size = stated.get("input_size", [None])[-1]
        return "timm", {"size": size, "mean": stated.get("mean"), "std": stated.get("std"), "licence": licence}
    if "model_type" in config:
        size = processor.get("crop_size") or processor.get("size") or config.get("image_size")
        size = min(side for side in size.values() if side) if isinstance(size, dict) else size
        return "transformers", {
            "size": size,
            "mean": processor.get("image_mean"),
            "std": processor.get("image_std"),
        }
    raise ModelError(f"{source}: found no timm, transformers or open_clip config file.")


def _card_licence(folder: Path) -> str | None:
    card = folder / "README.md"
    found = re.search(r"^license:\s*-?\s*(\S+)", card.read_text("utf-8"), re.MULTILINE) if card.is_file() else None
    return found[1] if found else None
