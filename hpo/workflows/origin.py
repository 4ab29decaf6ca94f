"""What a study is begun with, and must keep for its scores to stay comparable."""

from typing import Any

from hpo.record.ledger import Ledger
from hpo.settings.study_config import StudyConfig
from hpo.workflows.networks import describe_recognition
from hpo.workflows.study_data import describe_data
from hpo.workflows.validation import validation_protocol
from infra.storage import Storage
from model.data.dataset import Dataset
from model.errors import InputError
from model.method import DEFAULT_METHOD, Method
from model.method_import import method_name

_IN_FORMAT_1 = {"method": DEFAULT_METHOD, "direction": "sketch-to-photo"}


class Incomparable(InputError):
    def __init__(self, name: str, changes: str) -> None:
        super().__init__(
            f"the study {name} exists, and its scores would not be comparable: {changes}. "
            "Undo that, or give a new --name"
        )
        self.changes = changes


def describe_origin(
    root: Storage, config: StudyConfig, models: list[Method], data: Dataset
) -> dict[str, Any]:
    recognition = describe_recognition(root, config, models)
    protocol = validation_protocol(root, config, data)
    origin: dict[str, Any] = {
        "fixed": {
            **config.comparability(),
            "data": data.fingerprint,
            "fid_weights": protocol["fid_weights_sha256"],
            "variants": bool(config.variants),
            **{f"recognition.{role}": network for role, network in recognition.items()},
        },
        "protocol": protocol | recognition,
        "data": describe_data(config, data),
    }
    if config.init:
        from hpo.workflows.initial_weights import origin_with_init

        return origin_with_init(origin, config, models, data)
    return origin


def check_comparable(ledger: Ledger, config: StudyConfig, origin: dict[str, Any]) -> None:
    if not ledger.begun:
        return
    before, after = _IN_FORMAT_1 | ledger.notes["origin"]["fixed"], origin["fixed"]
    changes = [
        f"{name} was {before.get(name, 'off')} and is now {after.get(name, 'off')}"
        for name in before | after
        if before.get(name) != after.get(name)
    ]
    variants = config.variant_configs()
    for trial in ledger.trials:
        if (now := variants.get(trial.label)) and (
            method_name(trial.config) != now.name()
            or now.from_dict(trial.config | {"seed": now.seed}) != now
        ):
            changes.append(f"variants.{trial.label} has changed")
    if changes:
        raise Incomparable(config.name, "; ".join(dict.fromkeys(changes)))
