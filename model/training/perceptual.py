"""The perceptual loss, on ResNet-18: a network that neither FID nor LPIPS uses."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models import resnet18

from model.backbone import normalised, read_weights


class PerceptualDistance(nn.Module):
    def __init__(self, weights: Path, device: torch.device) -> None:
        super().__init__()
        network = resnet18()
        network.load_state_dict(read_weights(weights))
        stem = nn.Sequential(network.conv1, network.bn1, nn.ReLU())
        first = nn.Sequential(network.maxpool, network.layer1)
        self.stages = nn.ModuleList([stem, first, network.layer2])
        self.requires_grad_(False).eval()
        self.to(device, torch.float32, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, fake: Tensor, real: Tensor) -> Tensor:
        fake, real = normalised(fake), normalised(real)
        distances = []
        for stage in self.stages:
            fake, real = stage(fake), stage(real)
            distances.append(F.l1_loss(fake.float(), real.float()))
        return torch.stack(distances).sum()
