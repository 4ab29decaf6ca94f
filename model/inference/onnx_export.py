"""Generators as ONNX, with free batch, height and width, checked against PyTorch."""

import contextlib
import logging
import warnings
from collections.abc import Iterator

import numpy as np
import onnx_ir
import onnxruntime
import onnxscript.optimizer
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import nn

from model.inference.translation import AnySize
from model.training.precision import full_precision

OPSET = 18
TOLERANCE = 1 / 255  # Half a grey level, in [-1, 1].
CHECKED_SHAPES = ((1, 3, 64, 64), (3, 3, 51, 78))


def to_onnx(generators: nn.ModuleDict) -> dict[str, bytes]:
    networks = {name: AnySize(generator).eval() for name, generator in generators.items()}
    first = next(iter(networks.values()))
    # The tracer would fix any side that it sees shrink to one pixel.
    step = getattr(first.generator, "size_multiple", 16)
    with _quietly():
        # Tracing takes seconds, and the two directions differ only in their weights.
        program = torch.onnx.export(
            first,
            (torch.zeros(2, 3, 2 * step + 11, 3 * step + 13),),
            input_names=["image"],
            output_names=["translated"],
            dynamic_shapes=(dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC),),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
        assert program
        graphs = {}
        for name, network in networks.items():
            program.apply_weights(network.state_dict())
            model = onnxscript.optimizer.optimize(onnx_ir.from_proto(program.model_proto))
            ClearMetadataAndDocStringPass()(model)  # It would name this machine's source files.
            for value in (*model.graph.inputs, *model.graph.outputs):
                value.shape = onnx_ir.Shape(["batch", 3, "height", "width"])
            graphs[name] = onnx_ir.to_proto(model).SerializeToString()
            _check(graphs[name], network)
    return graphs


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _check(graph: bytes, network: AnySize) -> None:
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    random = torch.Generator().manual_seed(0)
    for shape in CHECKED_SHAPES:
        images = torch.rand(shape, generator=random) * 2 - 1
        with full_precision():
            gap = np.abs(
                session.run(None, {"image": images.numpy()})[0] - network(images).numpy()
            ).max()
        if not gap <= TOLERANCE:
            raise RuntimeError(f"the ONNX graph differs from PyTorch by {gap} at {shape}")
