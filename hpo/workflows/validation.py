"""What the driver prepares for the scoring of trials."""

from typing import Any

from hpo.record.pretrained_store import local_weights
from hpo.settings.study_config import StudyConfig
from infra.storage import Storage
from model import pretrained, tensor_file
from model.data.dataset import Dataset


def validation_protocol(root: Storage, config: StudyConfig, data: Dataset) -> dict[str, Any]:
    fid_weights = local_weights(root, config.fid_weights)
    counts = {"generated": len(data.validation.sketches), "real": len(data.reference_photos)}
    return pretrained.protocol(config.fid_weights, fid_weights, config.base.image_size, **counts)


def scoring_weights(config: StudyConfig) -> set[str]:
    """The pretrained networks that score trials."""
    return {config.fid_weights, *[pretrained.VGG16] * (config.objective == "lpips")}


def encode_real_features(root: Storage, config: StudyConfig, data: Dataset) -> bytes:
    from model.metrics.inception import InceptionFeatures
    from model.training.precision import best_device

    inception = InceptionFeatures(local_weights(root, config.fid_weights), best_device())
    return tensor_file.encode("features", {"photos": inception(data.reference_photos)})
