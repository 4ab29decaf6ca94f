"""ONNX graphs in the place of generators, where a method's code is not at hand."""

from collections.abc import Mapping

import onnxruntime
import torch
from torch import Tensor, nn

from model.errors import InputError


class OnnxGenerator(nn.Module):
    def __init__(self, graph: bytes) -> None:
        super().__init__()
        try:
            self.session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no base class.
            raise InputError(f"an ONNX graph does not load: {error}") from error

    def forward(self, images: Tensor) -> Tensor:
        (translated,) = self.session.run(None, {"image": images.contiguous().numpy()})
        return torch.from_numpy(translated)


def from_onnx(graphs: Mapping[str, bytes]) -> nn.ModuleDict:
    return nn.ModuleDict({name: OnnxGenerator(graph) for name, graph in graphs.items()})
