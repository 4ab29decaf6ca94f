"""The multi-scale wavelet edge discriminator (Section 3.2), and the others beside it."""

import itertools
from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from model.layers.haar import detail_filters
from model.layers.patchgan import NormalisedConv, PatchDiscriminator
from model.training.perceptual import CHANNELS


class WaveletModule(nn.Conv2d):
    """The nine Haar detail channels and a 1x1 convolution, folded into one linear map."""

    filters: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__(9, channels, 1)
        self.register_buffer("filters", detail_filters(3).flatten(1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        blocks = F.pixel_unshuffle(images, 2).permute(0, 2, 3, 1).contiguous()
        return F.linear(blocks, self.weight.flatten(1) @ self.filters, self.bias).permute(
            0, 3, 1, 2
        )


class MSWED(nn.Module):
    def __init__(self, w: int, depth: int) -> None:
        super().__init__()
        widths = [w * min(2**scale, 4) for scale in range(depth + 1)]
        self.wavelets = nn.ModuleList(WaveletModule(width) for width in widths)
        self.down = nn.ModuleList(
            NormalisedConv(inputs, outputs, 3, stride=2)
            for inputs, outputs in itertools.pairwise(widths)
        )
        self.last = nn.Conv2d(widths[-1], widths[-1], 3, padding=1)
        self.regression = nn.Linear(4 * widths[-1], 1)

    def forward(self, images: Tensor) -> Tensor:
        features = self.wavelets[0](images)
        for scale, down in enumerate(self.down, 1):
            images = F.avg_pool2d(images, 2)
            features = down(features, residual=self.wavelets[scale](images))
        return self.regression(F.adaptive_avg_pool2d(self.last(features), 2).flatten(1))


class ProjectedDiscriminator(nn.Module):
    """Scores patches of frozen pretrained features, after Projected GAN (Sauer et al., 2021).

    It leaves out the first stage, whose features are hardly more than pixels.
    """

    def __init__(self, w: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(channels, 2 * w, 3, padding=1),
                nn.LeakyReLU(0.2, inplace=True),
                nn.Conv2d(2 * w, 1, 3, padding=1),
            )
            for channels in CHANNELS[1:]
        )

    def forward(self, stages: Sequence[Tensor]) -> list[Tensor]:
        return [head(features) for head, features in zip(self.heads, stages[1:], strict=True)]


class Discriminators(nn.Module):
    """Those of one domain."""

    def __init__(self, w: int, mswed_depth: int, projected: bool = False) -> None:
        super().__init__()
        self.patch = PatchDiscriminator(w)
        self.edge = MSWED(w, mswed_depth) if mswed_depth else None
        self.projected = ProjectedDiscriminator(w) if projected else None
