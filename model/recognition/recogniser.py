"""A timm network as a map from faces to unit vectors."""

import copy
import difflib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model import pretrained
from model.backbone import normalised, read_weights
from model.errors import InputError
from model.pixels import to_signed
from model.recognition.settings import RecogniserSettings
from model.size import Size
from model.training.precision import full_precision

PIXELS_PER_BATCH = {"cpu": 8 * 128 * 128, "cuda": 64 * 256 * 256}


def weights_name(settings: RecogniserSettings) -> str:
    """For `pretrained.weights_file`."""
    hub_name = _timm_description(settings).hf_hub_id
    if not (settings.weights or hub_name):
        raise InputError(f"timm has no weights for {settings.backbone}; name a file under weights")
    return pretrained.with_classifier(settings.weights or hub_name)


def _timm_description(settings: RecogniserSettings) -> Any:
    import timm  # It takes seconds, and only recognition needs it.

    name = settings.timm_name
    try:
        return timm.models.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        close = difflib.get_close_matches(name, timm.list_pretrained(), 1)
        hint = f"; did you mean {close[0]}?" if close else ""
        raise InputError(f"timm has no backbone {settings.backbone}{hint}") from None


class Recogniser(nn.Module):
    """Always in evaluation mode, so that an embedding does not depend on its batch."""

    def __init__(
        self, settings: RecogniserSettings, image_size: Size, weights: Path | None
    ) -> None:
        """Without `weights` they are random, to be loaded later."""
        import timm

        super().__init__()
        usual = _timm_description(settings)
        self.settings, self.side = settings, settings.side(image_size)
        self.mean, self.std = settings.mean or usual.mean, settings.std or usual.std
        options: dict[str, Any] = {"num_classes": 0}
        if settings.stage != "last":
            options = {"features_only": True, "out_indices": (settings.stage,)}
        if usual.fixed_input_size:
            options["img_size"] = self.side
        if weights:
            options["pretrained_cfg_overlay"] = {"state_dict": read_weights(weights)}
        name = settings.timm_name
        try:
            build = functools.partial(timm.create_model, name, pretrained=bool(weights), **options)
            self.network = build()
            # timm leaves layers that a file lacks at random, so those differ between two builds.
            if weights and settings.weights:
                pairs = zip(self.network.named_parameters(), build().parameters(), strict=True)
                if lacking := [key for (key, one), other in pairs if not one.equal(other)]:
                    raise KeyError(f"it lacks {lacking[0]}")
            self.requires_grad_(False).eval()
            self(torch.zeros(1, 3, self.side, self.side))
        except (AssertionError, IndexError, KeyError, RuntimeError, TypeError) as error:
            raise InputError(
                f"cannot read {name} at stage {settings.stage} and {self.side} px with "
                f"{settings.weights or 'the weights of timm'}: {' '.join(str(error).split())[:200]}"
            ) from error

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[2:] != (self.side, self.side):
            shrinks = max(images.shape[2:]) > self.side
            images = F.interpolate(images, self.side, mode="bilinear", antialias=shrinks)
        features = self.network(normalised(images, self.mean, self.std))
        features = features if self.settings.stage == "last" else features[0]
        return F.normalize(features.flatten(1).float())

    def embed(self, pixels: np.ndarray) -> Tensor:
        device = next(self.parameters()).device
        batch_size = max(1, PIXELS_PER_BATCH[device.type] // self.side**2)
        with full_precision():
            batches = torch.from_numpy(pixels).split(batch_size)
            return torch.cat([self(to_signed(batch.to(device))) for batch in batches])


@full_precision()
def pretrained_recogniser(
    settings: RecogniserSettings, image_size: Size, find_weights: Callable[[str], Path]
) -> Recogniser:
    return Recogniser(settings, image_size, find_weights(weights_name(settings)))


class Recognisers(nn.Module):
    """The paper's Φs and Φp, which start out equal."""

    def __init__(self, start: Recogniser, device: torch.device, tunable: bool = False) -> None:
        super().__init__()
        self.sketch, self.photo = (copy.deepcopy(start) if tunable else start for _ in range(2))
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __getitem__(self, domain: int) -> Recogniser:
        return (self.sketch, self.photo)[domain]


def untuned_recognisers(
    image_size: Size, device: torch.device, find_weights: Callable[[str], Path]
) -> Recognisers:
    """What matches for a model that was trained without any."""
    return Recognisers(
        pretrained_recogniser(RecogniserSettings(), image_size, find_weights), device
    )
