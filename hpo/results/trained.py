"""A trial's trained generators, also where the code of its method is not at hand."""

import contextlib
from typing import TYPE_CHECKING

from hpo.record.study import Study
from hpo.record.trial import Trial
from model.errors import InputError
from model.method import BUILT_IN
from model.method_import import MethodNotGiven, method_name, stored_config

if TYPE_CHECKING:
    from torch import nn

GRAPHS = "graphs"


def stored_weights(study: Study, trial: Trial) -> str:
    key = study.weights_key(trial)
    if key is None or not study.root.exists(key):
        raise InputError(
            f"trial {trial.number} ({trial.state}) has no weights; a study keeps those of the "
            f"baseline, of unfinished trials and of its {study.config.keep} best (the setting keep)"
        )
    return key


def load_generators(study: Study, trial: Trial) -> nn.ModuleDict:
    """On the CPU."""
    try:
        return _from_code(study, trial)
    except MethodNotGiven:
        from model.inference.onnx_graphs import from_onnx

        return from_onnx(onnx_graphs(study, trial))


def onnx_graphs(study: Study, trial: Trial) -> dict[str, bytes]:
    folder = study.storage.child(GRAPHS).child(_graph_folder(trial))
    try:
        generators = _from_code(study, trial)
    except MethodNotGiven:
        if names := [name for name in folder.sizes() if name.endswith(".onnx")]:
            return {name.removesuffix(".onnx"): folder.read(name) for name in names}
        raise
    from model.inference.onnx_export import to_onnx

    return to_onnx(generators)


def store_graphs(study: Study) -> None:
    """For a user's method, so that its winner and baseline open without its code."""
    trials = [
        trial
        for trial in (study.best, *study.trials[:1])
        if trial and trial.state == "completed" and method_name(trial.config) not in BUILT_IN
    ]
    if not trials:
        return
    graphs = study.storage.child(GRAPHS)
    wanted = {_graph_folder(trial): trial for trial in trials}
    for folder, trial in wanted.items():
        with contextlib.suppress(MethodNotGiven):
            for name, graph in onnx_graphs(study, trial).items():
                graphs.write(f"{folder}/{name}.onnx", graph)
    graphs.delete(key for key in graphs.sizes() if key.partition("/")[0] not in wanted)


def _graph_folder(trial: Trial) -> str:
    return f"{trial.number}-{trial.best_epoch.number if trial.best_epoch else 0}"


def _from_code(study: Study, trial: Trial) -> nn.ModuleDict:
    import torch

    from model.inference.weights_file import read_generators

    config = stored_config(trial.config)
    with study.root.borrowed(stored_weights(study, trial)) as path:
        return read_generators(path, torch.device("cpu"), config)[0]
