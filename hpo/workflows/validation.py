"""What the driver prepares for the scoring of trials."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from hpo.record.pretrained_store import local_weights
from hpo.settings.study_config import StudyConfig
from infra.storage import Storage
from model import pretrained
from model.data.dataset import Dataset
from model.domains import given_and_wanted
from model.errors import InputError
from model.method import Method
from model.metrics.names import WORKING_SIZE


def validation_protocol(root: Storage, config: StudyConfig, data: Dataset) -> dict[str, Any]:
    fid_weights = local_weights(root, config.fid_weights)
    given, _ = given_and_wanted(config.direction, data.validation.sketches, data.validation.photos)
    counts = {"generated": len(given), "real": len(_real_images(config, data))}
    protocol = pretrained.protocol(
        config.fid_weights, fid_weights, config.base.image_size, **counts
    )
    return {"name": WORKING_SIZE, **protocol}


def check_no_loss_uses_dino(config: StudyConfig, models: Iterable[Method]) -> None:
    """The other sizes of DINOv2 learned from the same teacher, so they count too."""
    recognition = config.recognition_in_use
    is_dino = recognition and "dinov2" in recognition.recogniser.timm_name
    if is_dino and any(model.uses_recognisers for model in models):
        raise InputError(
            "recognition.recogniser is DINOv2, the network of dino_fd, so the loss would "
            "flatter that score; choose another backbone"
        )


def scoring_weights(config: StudyConfig) -> set[str]:
    """The pretrained networks that score trials."""
    return {
        config.fid_weights,
        pretrained.VGG16,
        *[pretrained.DINO] * (config.objective == "dino_fd"),
    }


def encode_real_features(root: Storage, config: StudyConfig, data: Dataset) -> bytes:
    from model.metrics.evaluator import Evaluator
    from trainables import validation
    from trainables.devices import driver_device

    device = driver_device(config.resources.gpus)
    evaluator = Evaluator(config.fid_weights, device, functools.partial(local_weights, root))
    real = _real_images(config, data)
    return validation.encode_real_features(evaluator, real, config.objective)


def _real_images(config: StudyConfig, data: Dataset) -> np.ndarray:
    return given_and_wanted(config.direction, data.reference_sketches, data.reference_photos)[1]
