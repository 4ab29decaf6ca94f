"""The setting `init`: an export whose generators every trial starts from."""

from pathlib import Path
from typing import Any

import torch

from hpo.settings.study_config import StudyConfig
from infra.storage import on_this_machine
from model import pretrained, tensor_file
from model.errors import InputError
from model.inference.exports import weights_of
from model.inference.weights_file import matching_tensors
from model.method import Method


def init_weights(config: StudyConfig) -> Path:
    assert config.init
    try:
        return weights_of(on_this_machine(config.init))
    except InputError as error:
        raise InputError(f"init: {error}") from None


def describe_init(config: StudyConfig, models: list[Method]) -> dict[str, Any]:
    """Refuses an export that a trial's generators could take little or nothing from."""
    path = init_weights(config)
    weights, header = tensor_file.read("weights", path)
    shares = []
    for model in models:
        for name in set(model.scale_fields) - set(Method.scale_fields):
            if (theirs := header["config"].get(name, own := getattr(model, name))) != own:
                raise InputError(
                    f"init: the export has {name} {theirs}, and this study {own}; "
                    f"add --set model.{name}={theirs}"
                )
        with torch.device("meta"):
            tensors = model.generators().state_dict()
        matching = matching_tensors(tensors, weights)
        if not matching:
            raise InputError(f"init: the export has no layer of {model.name()}'s generators")
        sizes = {name: tensor.numel() for name, tensor in tensors.items()}
        shares.append(sum(sizes[name] for name in matching) / sum(sizes.values()))
    return {"weights": pretrained.digest(path), "least_share": min(shares)}
