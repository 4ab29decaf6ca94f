"""The pretrained networks of a study: which it needs, and whether they suit each other."""

import dataclasses
from collections.abc import Iterable

from hpo.record.pretrained_store import local_weights
from hpo.settings.study_config import StudyConfig
from hpo.workflows.validation import scoring_weights
from infra.storage import Storage
from model import pretrained
from model.errors import InputError
from model.method import Method


def weights_needed(config: StudyConfig, models: Iterable[Method]) -> set[str]:
    names = scoring_weights(config) | set(_recognition_weights(config).values())
    if config.recognition_in_use or any(model.uses_perceptual_features for model in models):
        names.add(pretrained.RESNET18)
    return names


def weights_from_files(config: StudyConfig) -> dict[str, str]:
    """The settings that name a file, each with that file."""
    named = {
        f"recognition.{role}.weights": name for role, name in _recognition_weights(config).items()
    }
    named["fid_weights"] = config.fid_weights
    return {key: name for key, name in named.items() if not pretrained.is_downloadable(name)}


def describe_recognition(
    root: Storage, config: StudyConfig, models: list[Method]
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
    if any(model.uses_recognisers for model in models):
        in_losses.add(digests["recogniser"])
        scorer = {"fid": config.fid_weights, "lpips": pretrained.with_classifier(pretrained.VGG16)}
        if names["recogniser"] == scorer.get(config.objective):
            raise InputError(
                f"recognition.recogniser is the network of {config.objective}, so the loss would "
                "flatter the objective; change one of them"
            )
    if any(model.uses_perceptual_features for model in models):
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
