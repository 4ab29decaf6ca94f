"""The file of a trained model: its generators, and the recognisers that trained them."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from model import pretrained, tensor_file
from model.method import Method
from model.method_import import stored_config
from model.recognition.recogniser import Recogniser, Recognisers, untuned_recognisers
from model.recognition.settings import RecogniserSettings

RECOGNISERS = "recognisers."


def encode_weights(
    generators: nn.ModuleDict, config: Method, epoch: int, recognisers: Recognisers | None = None
) -> bytes:
    tensors = generators.state_dict()
    header: dict[str, Any] = {"config": config.as_dict(), "epoch": epoch}
    if recognisers:
        tensors |= recognisers.state_dict(prefix=RECOGNISERS)
        header["recogniser"] = dataclasses.asdict(recognisers.photo.settings) | {"weights": None}
    weights = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    return tensor_file.encode("weights", weights, **header)


def read_recognisers(
    path: Path, device: torch.device, find_weights: Callable[[str], Path] = pretrained.weights_file
) -> Recognisers:
    weights, header = tensor_file.read("weights", path)
    size = header["config"]["image_size"]
    if "recogniser" not in header:
        return untuned_recognisers(size, device, find_weights)
    blank = Recogniser(RecogniserSettings(**header["recogniser"]), size, None)
    recognisers = Recognisers(blank, device, tunable=True)
    recognisers.load_state_dict(
        {
            name.removeprefix(RECOGNISERS): torch.from_numpy(array)
            for name, array in weights.items()
            if name.startswith(RECOGNISERS)
        }
    )
    return recognisers


def read_generators(
    path: Path, device: torch.device, config: Method | None = None
) -> tuple[nn.ModuleDict, Method]:
    """A worker gives `config`, since it has a user's method only as the driver sent it."""
    weights, header = tensor_file.read("weights", path)
    config = config or stored_config(header["config"])
    generators = config.generators()
    generators.load_state_dict(
        {name: torch.from_numpy(weights[name]) for name in generators.state_dict()}
    )
    generators.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return generators.requires_grad_(False).eval(), config


def matching_tensors(own: Mapping[str, Tensor], stored: Mapping[str, np.ndarray]) -> list[str]:
    return [name for name in own if name in stored and stored[name].shape == own[name].shape]


def load_matching_weights(generators: nn.ModuleDict, path: Path) -> None:
    """Layers that the file lacks, or has in another shape, stay as they are."""
    own, (stored, _) = generators.state_dict(), tensor_file.read("weights", path)
    for name in matching_tensors(own, stored):
        own[name].copy_(torch.from_numpy(stored[name]))
