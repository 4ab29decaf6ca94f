"""A trial as one would write it from the stock parts: the transcription, and torchmetrics' FID."""

import dataclasses
import random
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torchmetrics.image.fid import FrechetInceptionDistance
from torchvision.models import inception_v3

from benchmarks.transcription import Transcription
from model import pretrained
from model.backbone import read_weights
from model.data.dataset import Dataset
from model.he_cyclegan.augment import DRAWS_PER_IMAGE, augment
from model.he_cyclegan.method import HECycleGAN
from model.training.perceptual import PerceptualDistance
from model.training.precision import best_device


class TorchvisionFeatures(nn.Module):
    num_features = 2048

    def __init__(self) -> None:
        super().__init__()
        self.network = inception_v3(aux_logits=False, init_weights=False)
        self.network.load_state_dict(read_weights(pretrained.weights_file(pretrained.INCEPTION)))
        self.network.fc = nn.Identity()
        self.eval()

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        resized = F.interpolate(images.float(), (299, 299), mode="bicubic", antialias=True)
        return self.network(resized.clamp(0, 255) / 127.5 - 1)


def as_planes(pixels: Any) -> Tensor:
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous()


def update_in_batches(fid: FrechetInceptionDistance, images: Tensor, real: bool) -> None:
    for batch in images.split(8):
        fid.update(batch.to(fid.device), real=real)


class SearchableTranscription(Transcription):
    """With the other fields of the default space."""

    def __init__(self, config: HECycleGAN, device: torch.device, steps_an_epoch: int) -> None:
        super().__init__(config, device)
        self.perceptual = PerceptualDistance(pretrained.weights_file(pretrained.RESNET18), device)
        decay = 1 - 1 / max(1, config.average_epochs * steps_an_epoch)
        self.averaged = AveragedModel(self.g_photo, multi_avg_fn=get_ema_multi_avg_fn(decay))

    def as_judged(self, image: Tensor) -> Tensor:
        if not self.config.augment:
            return image
        return augment(image, torch.rand(len(image), DRAWS_PER_IMAGE, device=self.device))

    def with_extra_losses(self, loss: Tensor, *images: Tensor) -> Tensor:
        x, y, fake_x, fake_y = images
        if weight := self.config.perceptual_weight:
            return loss + weight * (self.perceptual(fake_x, x) + self.perceptual(fake_y, y))
        return loss

    def step(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        mirrored = self.config.flip and random.random() < 0.5
        losses = super().step(x.flip(3), y.flip(3)) if mirrored else super().step(x, y)
        self.averaged.update_parameters(self.g_photo)
        return losses


def train_and_report(params: dict[str, Any], base: HECycleGAN, data: Dataset) -> None:
    from ray import tune

    config, device = dataclasses.replace(base, **params), best_device()
    torch.manual_seed(config.seed)
    random.seed(config.seed)
    sketches, photos = as_planes(data.train.sketches), as_planes(data.train.photos)
    network = SearchableTranscription(config, device, len(sketches))
    fid = FrechetInceptionDistance(TorchvisionFeatures(), reset_real_features=False).to(device)
    update_in_batches(fid, as_planes(data.reference_photos), real=True)
    for epoch in range(1, config.epochs + 1):
        network.train_epoch(epoch, sketches, photos)
        with torch.no_grad():
            fakes = network.averaged(as_planes(data.validation.sketches).to(device) / 127.5 - 1)
        fid.reset()
        update_in_batches(fid, ((fakes + 1) * 127.5).round().to(torch.uint8), real=False)
        tune.report({"fid": float(fid.compute())})
