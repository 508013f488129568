"""The text side of a text-image model: species' names as vectors that lie beside its photos' embeddings."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from wildkey.base.errors import ModelError
from wildkey.base.files import file_sha256
from wildkey.engine.engine import Engine
from wildkey.engine.hub import download
from wildkey.engine.networks import NO_REMOTE_CODE, quiet_transformers
from wildkey.engine.weights import BackbonePin, fetch_pinned

_TOKENIZER_FILES = ["tokenizer*", "special_tokens_map.json", "spiece.model"]
_SIGLIP_PROMPT = "this is a photo of {}."  # in lower case and padded to full length, as SigLIP was trained
_TEXTS_AT_ONCE = 80

Encoder = Callable[[list[str]], Tensor]


def has_text_side(pin: BackbonePin, folder: Path) -> bool:
    """Whether it is a SigLIP model with both towers, or an open_clip one such as BioCLIP."""
    if pin.library == "transformers":
        return json.loads((folder / "config.json").read_bytes()).get("model_type") == "siglip"
    return pin.library == "open_clip"


def with_tokenizer(pin: BackbonePin, folder: Path) -> BackbonePin:
    """A local model travels inside its bundle, so its tokenizer must too."""
    if pin.revision:
        return pin
    files = {path.name: file_sha256(path) for pattern in _TOKENIZER_FILES for path in sorted(folder.glob(pattern))}
    return pin.model_copy(update={"files": pin.files | files})


class NameEncoder:
    """The text tower loads at the first name that isn't cached."""

    def __init__(self, engine: Engine, pin: BackbonePin, folder: Path | None) -> None:
        self._engine, self._pin, self._folder = engine, pin, folder

    def encode(self, names: Sequence[str]) -> Iterator[tuple[str, Tensor]]:
        """Each name with its unit vector [dimensions] in fp16: the mean over its prompts."""
        at_once = max(1, _TEXTS_AT_ONCE // len(self._prompts("")))
        for start in range(0, len(names), at_once):
            yield from zip(some := names[start : start + at_once], self._encode(some), strict=True)

    @torch.inference_mode()
    def _encode(self, names: Sequence[str]) -> list[Tensor]:
        cache, method = self._engine.cache, (self._pin.fingerprint, self._engine.precision, self._prompts("{}"))
        keys = [hashlib.blake2b(repr((method, name)).encode(), digest_size=16).digest() for name in names]
        known = dict(zip(keys, cache.get(keys), strict=True)) if cache else {}
        vectors = {key: torch.frombuffer(bytearray(data), dtype=torch.float16) for key, data in known.items() if data}
        if missing := {key: name for key, name in zip(keys, names, strict=True) if key not in vectors}:
            prompts = normalize(
                self._encoder([text for name in missing.values() for text in self._prompts(name)]).float()
            )
            fresh = normalize(prompts.unflatten(0, (len(missing), -1)).mean(dim=1)).half().cpu()
            if cache:
                cache.put(list(missing), fresh)
            vectors |= dict(zip(missing, fresh.unbind(), strict=True))
        return [vectors[key] for key in keys]

    def _prompts(self, name: str) -> list[str]:
        if self._pin.library == "transformers":
            return [_SIGLIP_PROMPT.format(name).lower()]
        from open_clip.zero_shot_metadata import OPENAI_IMAGENET_TEMPLATES  # BioCLIP's own library averages these

        return [template(name) for template in OPENAI_IMAGENET_TEMPLATES]

    @cached_property
    def _encoder(self) -> Encoder:
        folder = self._folder or fetch_pinned(self._pin)
        if self._pin.revision:
            download(self._pin.id, self._pin.revision, _TOKENIZER_FILES)
        try:
            return self._siglip(folder) if self._pin.library == "transformers" else self._open_clip(folder)
        except Exception as error:
            raise ModelError(f"{self._pin.id}: its text side couldn't be loaded: {error}") from error

    @quiet_transformers()
    def _siglip(self, folder: Path) -> Encoder:
        import transformers

        device = self._engine.device
        # An overflow in fp16 would be stored in the bundle for good, and a GPU is fast enough without it.
        dtype = torch.float32 if self._engine.dtype == torch.float16 else self._engine.dtype
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        tower = transformers.SiglipTextModel.from_pretrained(folder, dtype=dtype, **NO_REMOTE_CODE).to(device).eval()
        padded = {"padding": "max_length", "max_length": tower.config.max_position_embeddings, "truncation": True}
        return lambda texts: tower(tokenizer(texts, return_tensors="pt", **padded).input_ids.to(device)).pooler_output

    def _open_clip(self, folder: Path) -> Encoder:
        import open_clip

        device, tokenizer = self._engine.device, open_clip.get_tokenizer(f"local-dir:{folder}")
        model = open_clip.create_model(f"local-dir:{folder}", require_pretrained=True).to(device).eval()
        return lambda texts: model.encode_text(tokenizer(texts).to(device))
