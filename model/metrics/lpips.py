"""Eq. 13, in two halves, so that a real image passes through the network only once."""

import importlib.metadata
from pathlib import Path

import torch
from torch import Tensor
from torchvision.models import vgg16

from model.backbone import read_weights
from model.errors import InputError
from model.training.precision import full_precision

TAPS = (3, 8, 15, 22, 29)  # The last ReLU of each of VGG-16's five stages.
SHIFT, SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)
BYTES_PER_PIXEL = 4 * (64 + 128 // 4 + 256 // 16 + 512 // 64 + 512 // 256)


class Lpips:
    """The lpips package's VGG heads, on VGG-16 weights from a file."""

    def __init__(self, backbone: Path, device: torch.device) -> None:
        weights = read_weights(backbone)
        with torch.device("meta"):
            layers = vgg16(init_weights=False).features[: TAPS[-1] + 1]
        try:
            own = {key: weights[f"features.{key}"].float() for key in layers.state_dict()}
        except KeyError as error:
            raise InputError(f"{backbone} holds no VGG-16 weights") from error
        layers.load_state_dict(own, assign=True)
        self.layers = layers.to(device, memory_format=torch.channels_last)
        file = importlib.metadata.distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth")
        heads = read_weights(Path(str(file)))
        self.heads = [heads[f"lin{n}.model.1.weight"].flatten().to(device) for n in range(5)]

    @full_precision()
    def features(self, images: Tensor) -> list[Tensor]:
        """At each tap, a unit vector for each place. They take BYTES_PER_PIXEL of the images."""
        shift, scale = (images.new_tensor(values)[:, None, None] for values in (SHIFT, SCALE))
        maps, found = (images - shift) / scale, []
        for index, layer in enumerate(self.layers):
            maps = layer(maps)
            if index in TAPS:
                places = maps.permute(0, 2, 3, 1)
                found.append(places / (places.norm(dim=3, keepdim=True) + 1e-10))
        return found

    @full_precision()
    def distance(self, first: list[Tensor], second: list[Tensor]) -> Tensor:
        taps = zip(first, second, self.heads, strict=True)
        return torch.stack([(a - b).square_().mean((1, 2)) @ head for a, b, head in taps]).sum(0)
