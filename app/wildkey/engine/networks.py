"""Loading timm, transformers and open_clip models as networks from pixels to one vector each."""

import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from wildkey.base.errors import ModelError
from wildkey.engine.dinov2 import load_dinov2
from wildkey.engine.network import Network, patch_grid
from wildkey.engine.siglip import load_siglip
from wildkey.engine.weights import BackbonePin

# Left to itself, transformers swaps some layers for kernels that it downloads, which no bundle pins.
NO_REMOTE_CODE = {"trust_remote_code": False, "use_kernels": False}

_CLASS_TOKEN_MODELS = ("deit", "dinov2", "dinov2_with_registers", "dinov3_vit", "vit")
_IMAGE_TOWERS = {"sam": "SamVisionModel", "siglip": "SiglipVisionModel", "clip": "CLIPVisionModel"}


class _WithoutRandomWeights(TorchFunctionMode):
    """Drawing initial weights, which loading then overwrites, takes most of a model's start."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in ("uniform_", "normal_", "kaiming_uniform_", "erfinv_"):
            target = args[0] if args else kwargs["tensor"]
            if isinstance(target, nn.Parameter):
                return target
        return func(*args, **kwargs)


class TimmNetwork(Network):
    def __init__(self, pin: BackbonePin, folder: Path) -> None:
        import timm

        super().__init__()
        config = json.loads((folder / "config.json").read_bytes())
        stated = config.get("pretrained_cfg", config)
        usual = timm.get_pretrained_cfg(config["architecture"])
        fixed_size = stated.get("fixed_input_size") or (usual is not None and usual.fixed_input_size)
        options = {"img_size": pin.size} if fixed_size else {}
        with _WithoutRandomWeights():
            self.model = timm.create_model(f"local-dir:{folder}", pretrained=True, **options)
        self.classifier = self.model.get_classifier()

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model.forward_head(self.model.forward_features(pixels), pre_logits=True)

    def patch_tokens(self, pixels: Tensor) -> Tensor:
        features = self.model.forward_features(pixels)
        if features.ndim == 3:
            return patch_grid(features, getattr(self.model, "num_prefix_tokens", 0))
        return features if getattr(self.model, "output_fmt", None) == "NHWC" else features.permute(0, 2, 3, 1)


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """It would list every weight of a text tower that is left on the disk."""
    from transformers import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


class TransformersNetwork(Network):
    @quiet_transformers()
    def __init__(self, pin: BackbonePin, folder: Path) -> None:
        import transformers

        super().__init__()
        kind = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False).model_type
        loader = getattr(transformers, _IMAGE_TOWERS.get(kind, "AutoModel"))
        if pin.pre_logits:
            loader = transformers.AutoModelForImageClassification
        model, report = loader.from_pretrained(folder, output_loading_info=True, **NO_REMOTE_CODE)
        self.reads_class_token = kind in _CLASS_TOKEN_MODELS and not pin.pre_logits
        if missing := [key for key in report["missing_keys"] if not (self.reads_class_token and "pooler" in key)]:
            raise ModelError(f"{pin.id}: its weights lack {sorted(missing)[0]}.")
        self.model = getattr(model, "vision_model", model)
        resizes = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if resizes else {}
        self.classifier = None
        if pin.pre_logits:
            name, self.classifier = [item for item in model.named_modules() if isinstance(item[1], nn.Linear)][-1]
            model.set_submodule(name, nn.Identity())
            self.model = model

    def use_plain_attention(self) -> None:
        self.model.set_attn_implementation("eager")

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.model(pixel_values=pixels, **self.options)
        if self.classifier is not None:
            return output.logits
        if self.reads_class_token:
            return output.last_hidden_state[:, 0]
        if getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        hidden = output.last_hidden_state
        return hidden.mean((2, 3)) if hidden.ndim == 4 else hidden.mean(1)

    def patch_tokens(self, pixels: Tensor) -> Tensor:
        body = self.model if self.classifier is None else self.model.base_model
        hidden = body(pixel_values=pixels, **self.options).last_hidden_state
        if hidden.ndim == 4:
            return hidden.permute(0, 2, 3, 1)
        patches = (pixels.shape[-1] // body.config.patch_size) ** 2
        return patch_grid(hidden, max(0, hidden.shape[1] - patches))  # a model that merges patches has fewer


class OpenClipNetwork(Network):
    def __init__(self, pin: BackbonePin, folder: Path) -> None:
        try:
            import open_clip
        except ImportError:
            raise ModelError(f"{pin.id} needs open_clip: install Wildkey with its `bioclip` extra.") from None
        super().__init__()
        clip = open_clip.create_model(f"local-dir:{folder}", force_image_size=pin.size, require_pretrained=True)
        self.model, self.classifier = clip.visual, None

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixels)

    def patch_tokens(self, pixels: Tensor) -> Tensor:
        layers = self.model.forward_intermediates(pixels, indices=1, normalize_intermediates=True, output_fmt="NCHW")
        return layers["image_intermediates"][-1].permute(0, 2, 3, 1)


def load_network(pin: BackbonePin, folder: Path, *, through_library: bool = False, mapped: bool = False) -> Network:
    """The frozen network, in fp32 on the CPU. DINOv2 and SigLIP use their library only with `through_library`.

    With `mapped`, their weights stay in their file. That starts sooner, but the file must then never change.
    """
    library = {"timm": TimmNetwork, "transformers": TransformersNetwork, "open_clip": OpenClipNetwork}[pin.library]
    try:
        network: Network | None = None if through_library else load_dinov2(pin, folder) or load_siglip(pin, folder)
        if network is None:
            network = library(pin, folder)
        elif not mapped:
            for weight in network.buffers():
                weight.data = weight.clone()
        return network.float().eval().requires_grad_(False)
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"{pin.id}: {pin.library} couldn't load it at {pin.size} pixels: {error}") from error
