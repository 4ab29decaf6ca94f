"""Opens an export's folder. It needs no code of the method that was trained."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from model.errors import InputError
from model.inference.weights_file import read_generators
from model.method import BUILT_IN, Direction
from model.method_import import method_name
from model.size import Size
from model.tensor_file import read_header

WEIGHTS_FILE, SCORES_FILE = "weights.safetensors", "scores.json"
GENERATORS = ("sketch_to_photo", "photo_to_sketch")


@dataclass(frozen=True)
class Export:
    weights: Path
    generators: nn.ModuleDict
    image_size: Size
    direction: Direction
    """The one that was scored."""
    scores: dict[str, Any]
    """Empty where the folder has only the weights."""


def weights_of(folder: str | Path) -> Path:
    weights = Path(folder).expanduser() / WEIGHTS_FILE
    if not weights.is_file():
        raise InputError(f"{folder} is no export: it has no {WEIGHTS_FILE}; see `hpo export`")
    return weights


def open_export(folder: str | Path, device: torch.device) -> Export:
    weights = weights_of(folder)
    config = read_header("weights", weights)["config"]
    if method_name(config) in BUILT_IN:
        generators, _ = read_generators(weights, device)
    else:
        from model.inference.onnx_graphs import from_onnx

        graphs = (weights.with_name(f"{name}.onnx") for name in GENERATORS)
        generators = from_onnx({path.stem: path.read_bytes() for path in graphs if path.is_file()})
    size, direction = config["image_size"], config.get("direction", "sketch-to-photo")
    size = size if isinstance(size, int) else tuple(size)
    return Export(weights, generators, size, direction, read_scores(weights.parent))


def read_scores(folder: Path) -> dict[str, Any]:
    path = folder / SCORES_FILE
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}); export the model again") from None
