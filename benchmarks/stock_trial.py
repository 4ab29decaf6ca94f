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

from benchmarks.transcription import Transcription, distance_to
from model import pretrained
from model.backbone import read_weights
from model.data.dataset import Dataset
from model.he_cyclegan.augment import DRAWS_PER_IMAGE, augment
from model.he_cyclegan.discriminators import ProjectedDiscriminator
from model.he_cyclegan.method import HECycleGAN
from model.he_cyclegan.variation import MOVE_DRAWS, RESTYLE_DRAWS, moved, restyled
from model.training.perceptual import PerceptualFeatures, perceptual_distance
from model.training.precision import best_device
from model.training.step import initialise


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
    """With the other fields that `quick` sets or searches, for a batch of one."""

    def __init__(self, config: HECycleGAN, device: torch.device, steps_an_epoch: int) -> None:
        super().__init__(config, device)
        self.features = PerceptualFeatures(pretrained.weights_file(pretrained.RESNET18), device)
        self.projected = nn.ModuleList(ProjectedDiscriminator(config.width) for _ in range(2))
        initialise(self.projected, torch.default_generator)
        self.projected_optimizer = self._adam(config.discriminator_lr, self.projected.to(device))
        decay = 1 - 1 / max(1, config.average_epochs * steps_an_epoch)
        self.averaged = AveragedModel(self.g_photo, multi_avg_fn=get_ema_multi_avg_fn(decay))

    def as_judged(self, image: Tensor) -> Tensor:
        return augment(image, self._draws(DRAWS_PER_IMAGE)) if self.config.augment else image

    def as_given(self, sketch: Tensor) -> Tensor:
        if not self.config.restyle:
            return sketch
        return restyled(sketch, self._draws(RESTYLE_DRAWS), self.config.restyle).contiguous()

    def with_extra_losses(self, loss: Tensor, *images: Tensor) -> Tensor:
        x, y, fake_x, fake_y = images
        config, self.seen = self.config, []
        if not config.uses_perceptual_features:
            return loss
        self.projected.requires_grad_(False)
        for judge, real, fake in zip(self.projected, (x, y), (fake_x, fake_y), strict=True):
            of_real, of_fake = self.features(real), self.features(fake)
            loss = loss + config.perceptual_weight * perceptual_distance(of_fake, of_real)
            if config.projected_weight:
                loss = loss + config.projected_weight * sum(
                    distance_to(s, 1) for s in judge(of_fake)
                )
                self.seen += [(judge, of_real, 1), (judge, [f.detach() for f in of_fake], 0)]
        return loss

    def step(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if self.config.flip and random.random() < 0.5:
            x, y = x.flip(3), y.flip(3)
        if self.config.shift:
            draws = self._draws(MOVE_DRAWS)
            x, y = (moved(image, draws, self.config.shift).contiguous() for image in (x, y))
        losses = super().step(x, y)
        if self.seen:
            self.projected.requires_grad_(True)
            self.projected_optimizer.zero_grad()
            distances = [distance_to(s, aim) for judge, of, aim in self.seen for s in judge(of)]
            torch.stack(distances).sum().backward()
            self.projected_optimizer.step()
        self.averaged.update_parameters(self.g_photo)
        return losses

    def _draws(self, count: int) -> Tensor:
        return torch.rand(1, count, device=self.device)


def train_and_report(
    params: dict[str, Any], base: HECycleGAN, data: Dataset, scored: set[int]
) -> None:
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
        if epoch not in scored:
            continue
        with torch.no_grad():
            fakes = network.averaged(as_planes(data.validation.sketches).to(device) / 127.5 - 1)
        fid.reset()
        update_in_batches(fid, ((fakes + 1) * 127.5).round().to(torch.uint8), real=False)
        tune.report({"fid": float(fid.compute()), "epoch": epoch})
