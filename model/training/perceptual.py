"""The features that losses compare, from ResNet-18: a network that no score uses."""

from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torchvision.models import resnet18

from model.backbone import normalised, read_weights

CHANNELS = 64, 64, 128


class PerceptualFeatures(nn.Module):
    """Those of the first three stages. Without weights it serves only to time a step."""

    def __init__(self, weights: Path | None, device: torch.device) -> None:
        super().__init__()
        network = resnet18().eval()
        if weights:
            network.load_state_dict(read_weights(weights))
        stem = nn.Sequential(fuse_conv_bn_eval(network.conv1, network.bn1), nn.ReLU())
        for block in *network.layer1, *network.layer2:
            block.conv1, block.bn1 = fuse_conv_bn_eval(block.conv1, block.bn1), nn.Identity()
            block.conv2, block.bn2 = fuse_conv_bn_eval(block.conv2, block.bn2), nn.Identity()
        first = nn.Sequential(network.maxpool, network.layer1)
        self.stages = nn.ModuleList([stem, first, network.layer2])
        self.requires_grad_(False).eval()
        self.to(device, torch.float32, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [normalised(images)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


def perceptual_distance(fake: Sequence[Tensor], real: Sequence[Tensor]) -> Tensor:
    stages = zip(fake, real, strict=True)
    return torch.stack([F.l1_loss(ours.float(), theirs.float()) for ours, theirs in stages]).sum()
