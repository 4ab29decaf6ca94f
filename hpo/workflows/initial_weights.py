"""The setting `init`: an export whose generators every trial starts from."""

import logging
from pathlib import Path
from typing import Any

import torch

from hpo.settings.study_config import StudyConfig
from infra.storage import on_this_machine
from model import pretrained, tensor_file
from model.data.dataset import Dataset
from model.data.seen import already_seen, with_seen_of
from model.errors import InputError
from model.inference.exports import read_scores, weights_of
from model.inference.weights_file import matching_tensors
from model.method import Method

logger = logging.getLogger(__name__)


def init_weights(config: StudyConfig) -> Path:
    assert config.init
    try:
        return weights_of(on_this_machine(config.init))
    except InputError as error:
        raise InputError(f"init: {error}") from None


def origin_with_init(
    origin: dict[str, Any], config: StudyConfig, models: list[Method], data: Dataset
) -> dict[str, Any]:
    """Refuses an export that has seen people of the test set, and passes on whom it has seen."""
    path = init_weights(config)
    share, earlier = _least_share(path, models), read_scores(path.parent).get("data", {})
    seen = already_seen(earlier, data)
    if seen and seen.test:
        raise InputError(
            f"init: the export has seen the people of {len(seen.test)} test images "
            f"({', '.join(seen.test[:3])}), which would flatter the test scores; remove them, or "
            "split the data as for the export"
        )
    init = {
        "weights": pretrained.digest(path),
        "least_share": share,
        "people_unknown": not (seen and seen.complete),
        "seen_in_validation": len(seen.validation) if seen else 0,
    }
    description = with_seen_of(origin["data"], earlier)
    fixed = origin["fixed"] | {"init": init["weights"]}
    return origin | {"init": init, "data": description, "fixed": fixed}


def announce_init(init: dict[str, Any]) -> None:
    if init["least_share"] < 0.99:
        logger.info(
            "Some trials get only %.0f%% of their weights from init", 100 * init["least_share"]
        )
    if init["people_unknown"]:
        logger.warning("init does not record whom it has seen, so the test set may hold them")
    if count := init["seen_in_validation"]:
        logger.warning("init was trained on the people of %d validation images", count)


def _least_share(path: Path, models: list[Method]) -> float:
    """How much of its generators' weights the trial gets that gets least."""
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
    return min(shares)
