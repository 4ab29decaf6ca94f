"""The pretrained networks of a study: which it needs, and how workers get their weights."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path

from hpo.config import StudyConfig
from infra.storage import Storage, on_this_machine
from model import pretrained
from model.config import ModelConfig
from model.errors import InputError

WEIGHTS_FOLDER = "_weights"


def weights_needed(config: StudyConfig, models: Iterable[ModelConfig]) -> set[str]:
    names = {config.fid_weights, *_recognition_weights(config).values()}
    if config.objective == "lpips":
        names.add(pretrained.VGG16)
    if config.recognition_in_use or any(model.perceptual_weight for model in models):
        names.add(pretrained.RESNET18)
    return names


def weights_from_files(config: StudyConfig) -> dict[str, str]:
    """The settings that name a file, each with that file."""
    named = {
        f"recognition.{role}.weights": name for role, name in _recognition_weights(config).items()
    }
    named["fid_weights"] = config.fid_weights
    return {key: name for key, name in named.items() if not pretrained.is_downloadable(name)}


def provide_weights(root: Storage, name: str) -> str:
    """Returns their key under the root, where all studies share them and no node needs the hub."""
    if pretrained.is_downloadable(name):
        key = f"{WEIGHTS_FOLDER}/{name.replace('/', '--')}"
    else:
        key = f"{WEIGHTS_FOLDER}/{pretrained.digest(local_weights(root, name))}"
    if not root.exists(key):
        root.write(
            key, pretrained.portable_weights(name, pretrained.weights_file(on_this_machine(name)))
        )
    return key


def local_weights(root: Storage, name: str) -> Path:
    """Without writing to storage."""
    key = f"{WEIGHTS_FOLDER}/{name.replace('/', '--')}"
    if pretrained.is_downloadable(name) and root.exists(key):
        return root.cached(key)
    return pretrained.weights_file(on_this_machine(name))


def describe_recognition(
    root: Storage, config: StudyConfig, models: list[ModelConfig]
) -> dict[str, str]:
    """Tries each network, and refuses a study whose losses would train against its scores."""
    if not config.recognition_in_use:
        return {}
    from model.recognition.recogniser import Recogniser

    names, descriptions = _recognition_weights(config), {}
    digests = {role: pretrained.digest(local_weights(root, name)) for role, name in names.items()}
    for role, name in names.items():
        settings = getattr(config.recognition_in_use, role)
        made = Recogniser(settings, config.base.image_size, local_weights(root, name))
        descriptions[role] = (
            f"{settings.timm_name} ({digests[role]}) at stage {settings.stage} and {made.side} px"
        ) + f", mean {made.mean}, std {made.std}" * bool(settings.mean or settings.std)

    in_losses = set()
    if any(model.identity_weight for model in models):
        in_losses.add(digests["recogniser"])
        scorer = {"fid": config.fid_weights, "lpips": pretrained.with_classifier(pretrained.VGG16)}
        if names["recogniser"] == scorer.get(config.objective):
            raise InputError(
                f"recognition.recogniser is the network of {config.objective}, so the loss would "
                "flatter the objective; change one of them"
            )
    if any(model.perceptual_weight for model in models):
        in_losses.add(pretrained.digest(local_weights(root, pretrained.RESNET18)))
    if digests["judge"] in in_losses:
        raise InputError(
            "recognition.judge has the weights of a network in the loss, which would flatter the "
            "trials that use it; choose another judge"
        )
    return descriptions


def _recognition_weights(config: StudyConfig) -> dict[str, str]:
    if not (recognition := config.recognition_in_use):
        return {}
    from model.recognition.recogniser import weights_name

    roles = (field.name for field in dataclasses.fields(recognition))
    return {role: weights_name(getattr(recognition, role)) for role in roles}
