"""The 70x70 PatchGAN, which CycleGAN took from Pix2Pix."""

from torch import Tensor, nn

from model.layers.norm import normalise


class NormalisedConv(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, size: int, stride: int) -> None:
        super().__init__(inputs, outputs, size, stride, padding=1, bias=False)

    def forward(self, features: Tensor, residual: Tensor | None = None) -> Tensor:
        return normalise(super().forward(features), 0.2, residual)


class PatchDiscriminator(nn.Sequential):
    def __init__(self, w: int, channels: int = 3) -> None:
        super().__init__(
            nn.Conv2d(channels, w, 4, stride=2, padding=1),
            nn.LeakyReLU(0.2, inplace=True),
            NormalisedConv(w, 2 * w, 4, stride=2),
            NormalisedConv(2 * w, 4 * w, 4, stride=2),
            NormalisedConv(4 * w, 8 * w, 4, stride=1),
            nn.Conv2d(8 * w, 1, 4, padding=1),
        )
