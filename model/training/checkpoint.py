"""A training's state as a file, and back."""

from collections.abc import Callable
from pathlib import Path

import torch

from model import tensor_file
from model.errors import InputError
from model.method_import import method_name
from model.training.cuda_graph import CAPTURE_LOCK
from model.training.step import Step


def snapshot(step: Step, epoch: int) -> Callable[[], bytes]:
    """Copies the state within its device, for which no step waits long.

    The call that it returns fetches the copy, beside the steps that follow, and encodes it.
    """
    state = {
        name: live.clone(memory_format=torch.contiguous_format)
        for name, live in step.state().items()
    }
    header = {"config": step.config.as_dict(), "epoch": epoch}
    device = torch.get_device_module(step.device)
    with torch.cuda.device_of(step.position):
        stream = device.Stream()
        stream.wait_stream(device.current_stream())

    def encode() -> bytes:
        with CAPTURE_LOCK, device.stream(stream):
            for name in state:
                state[name] = state[name].cpu()  # Which gives the card its memory back.
        arrays = {name: tensor.numpy() for name, tensor in state.items()}
        return tensor_file.encode("checkpoint", arrays, **header)

    return encode


def restore(step: Step, path: Path) -> int:
    """Loads in place, since a CUDA graph reads these very tensors. Returns the epoch."""
    saved, header = tensor_file.read("checkpoint", path)
    config, stored = step.config, header["config"]
    if method_name(stored) != config.name() or config.from_dict(stored) != config:
        raise InputError(f"{path} is the checkpoint of another configuration")
    # A trial may move between cards with and without bf16; the loss scale finds itself.
    state = {k: v for k, v in step.state().items() if k in saved or not k.startswith("scaler.")}
    for name, live in state.items():
        if name not in saved or saved[name].shape != live.shape:
            raise InputError(
                f"{path} does not fit the networks of {config.name()}, at {name}; if their code "
                "has changed, go back to it or start a new study"
            )
    for name, live in state.items():
        live.copy_(torch.from_numpy(saved[name]))
    return header["epoch"]
