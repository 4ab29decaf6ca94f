"""HE-CycleGAN written as the paper words it: eager fp32, a DataLoader, one pass at a time.

The tests prove the product equal to it and the benchmarks time the product against it, so it
shares no code with `model/` beyond the configuration.
"""

import itertools
import math
import random
from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from model.he_cyclegan.method import HECycleGAN


def haar_details(features: Tensor) -> list[Tensor]:
    """Algorithm 1, without the LL band that nothing uses."""
    low = features.new_tensor([1, 1]) / math.sqrt(2)
    high = features.new_tensor([-1, 1]) / math.sqrt(2)
    channels = features.shape[1]
    return [
        F.conv2d(features, kernel.expand(channels, 1, 2, 2), stride=2, groups=channels)
        for kernel in (high.outer(low), low.outer(high), high.outer(high))
    ]


class HFFE(nn.Module):
    def __init__(self, channels: int, eca: bool) -> None:
        super().__init__()
        size = int((math.log2(channels) + 1) / 2)
        size += 1 - size % 2
        self.eca = nn.Conv1d(1, 1, size, padding=size // 2, bias=False) if eca else None

    def forward(self, features: Tensor) -> Tensor:
        lh, hl, hh = (F.interpolate(band, scale_factor=2) for band in haar_details(features))
        detail = lh + hl + hh
        if self.eca is None:
            return detail
        attention = torch.sigmoid(self.eca(detail.mean((2, 3)).unsqueeze(1)))
        return detail * attention.squeeze(1)[:, :, None, None]


class ResidualBlock(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(
            *module(nn.ReflectionPad2d(1), nn.Conv2d(channels, channels, 3)),
            *module(nn.ReflectionPad2d(1), nn.Conv2d(channels, channels, 3))[:-1],
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


def module(before: nn.Module, convolution: nn.Conv2d) -> nn.Sequential:
    norm = nn.InstanceNorm2d(convolution.out_channels)
    return nn.Sequential(before, convolution, norm, nn.ReLU(inplace=True))


class Generator(nn.Module):
    def __init__(self, config: HECycleGAN) -> None:
        super().__init__()
        w = config.width
        self.encoder = nn.ModuleList([
            module(nn.ReflectionPad2d(3), nn.Conv2d(3, w, 7)),
            module(nn.Identity(), nn.Conv2d(w, 2 * w, 3, 2, 1)),
            module(nn.Identity(), nn.Conv2d(2 * w, 4 * w, 3, 2, 1)),
        ])  # fmt: skip
        self.blocks = nn.Sequential(*(ResidualBlock(4 * w) for _ in range(config.residual_blocks)))
        self.concatenates = config.hffe_concatenates
        first, second, third = (2 if on and self.concatenates else 1 for on in config.hffe_taps)
        self.decoder = nn.ModuleList([
            module(nn.Upsample(scale_factor=2), nn.Conv2d(third * 4 * w, 2 * w, 3, 1, 1)),
            module(nn.Upsample(scale_factor=2), nn.Conv2d(second * 2 * w, w, 3, 1, 1)),
            nn.Sequential(nn.ReflectionPad2d(3), nn.Conv2d(first * w, 3, 7), nn.Tanh()),
        ])  # fmt: skip
        taps = [tap for tap in range(3) if config.hffe_taps[tap]]
        self.hffe = nn.ModuleDict({str(tap): HFFE(w * 2**tap, config.eca) for tap in taps})

    def forward(self, features: Tensor) -> Tensor:
        encoded = []
        for encode in self.encoder:
            features = encode(features)
            encoded.append(features)
        features = self.blocks(features)
        for tap, decode in zip((2, 1, 0), self.decoder, strict=True):
            if str(tap) in self.hffe:
                detail = self.hffe[str(tap)](encoded[tap])
                features = (
                    torch.cat([features, detail], 1) if self.concatenates else features + detail
                )
            features = decode(features)
        return features


def judging_module(inputs: int, outputs: int, size: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, 1),
        nn.InstanceNorm2d(outputs),
        nn.LeakyReLU(0.2, inplace=True),
    )


def patch_discriminator(w: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(3, w, 4, 2, 1),
        nn.LeakyReLU(0.2, inplace=True),
        judging_module(w, 2 * w, 4, 2),
        judging_module(2 * w, 4 * w, 4, 2),
        judging_module(4 * w, 8 * w, 4, 1),
        nn.Conv2d(8 * w, 1, 4, 1, 1),
    )


class MSWED(nn.Module):
    def __init__(self, w: int, depth: int) -> None:
        super().__init__()
        widths = [w * min(2**scale, 4) for scale in range(depth + 1)]
        self.wavelets = nn.ModuleList(nn.Conv2d(9, width, 1) for width in widths)
        self.down = nn.ModuleList(judging_module(a, b, 3, 2) for a, b in itertools.pairwise(widths))
        self.last = nn.Conv2d(widths[-1], widths[-1], 3, 1, 1)
        self.regression = nn.Linear(4 * widths[-1], 1)

    def forward(self, image: Tensor) -> Tensor:
        edges = []
        for wavelet in self.wavelets:
            edges.append(wavelet(torch.stack(haar_details(image), 2).flatten(1, 2)))
            image = F.avg_pool2d(image, 2)
        features = edges[0]
        for down, edge in zip(self.down, edges[1:], strict=True):
            features = down(features) + edge
        return self.regression(F.adaptive_avg_pool2d(self.last(features), 2).flatten(1))


class Pool:
    def __init__(self, size: int) -> None:
        self.size = size
        self.images: list[Tensor] = []

    def query(self, image: Tensor) -> Tensor:
        if len(self.images) < self.size:
            self.images.append(image)
        elif self.size and random.random() < 0.5:
            slot = random.randrange(self.size)
            image, self.images[slot] = self.images[slot], image
        return image


class Images(Dataset[tuple[Tensor, Tensor]]):
    def __init__(self, sketches: Tensor, photos: Tensor, aligned: bool) -> None:
        self.sketches, self.photos, self.aligned = sketches, photos, aligned

    def __len__(self) -> int:
        return len(self.sketches)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        photo = self.photos[index if self.aligned else random.randrange(len(self.photos))]
        return self.sketches[index] / 127.5 - 1, photo / 127.5 - 1


def distance_to(scores: Tensor, target: float) -> Tensor:
    return F.mse_loss(scores, torch.full_like(scores, target))


class Transcription(nn.Module):
    def __init__(self, config: HECycleGAN, device: torch.device) -> None:
        super().__init__()
        self.config, self.device = config, device
        self.g_photo, self.g_sketch = Generator(config), Generator(config)
        self.d_photo, self.d_sketch = self._judges(), self._judges()
        for name, parameter in self.named_parameters():
            nn.init.normal_(parameter, std=0.0 if name.endswith("bias") else 0.02)
        self.to(device)
        self.photo_pool, self.sketch_pool = Pool(config.pool_size), Pool(config.pool_size)
        self.g_optimizer = self._adam(config.generator_lr, self.g_photo, self.g_sketch)
        self.d_optimizer = self._adam(config.discriminator_lr, self.d_photo, self.d_sketch)

    def _judges(self) -> nn.ModuleList:
        width, depth = self.config.width, self.config.mswed_depth
        return nn.ModuleList(
            [patch_discriminator(width), *([MSWED(width, depth)] if depth else [])]
        )

    @staticmethod
    def _adam(rate: float, *networks: nn.Module) -> torch.optim.Adam:
        parameters = itertools.chain(*(network.parameters() for network in networks))
        return torch.optim.Adam(parameters, rate, betas=(0.5, 0.999))

    def as_judged(self, image: Tensor) -> Tensor:
        """This and the next two add nothing here; `stock_trial` fills them in."""
        return image

    def as_given(self, sketch: Tensor) -> Tensor:
        return sketch

    def with_extra_losses(self, loss: Tensor, *_images: Tensor) -> Tensor:
        return loss

    def step(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """One update on sketch x and photo y. Returns the generator and discriminator losses."""
        self.d_photo.requires_grad_(False)
        self.d_sketch.requires_grad_(False)
        fake_y, fake_x = self.g_photo(self.as_given(x)), self.g_sketch(y)
        cycle = F.l1_loss(self.g_sketch(fake_y), x) + F.l1_loss(self.g_photo(fake_x), y)  # Eq. 7
        colour = F.l1_loss(self.g_sketch(x), x) + F.l1_loss(self.g_photo(y), y)  # Eq. 8
        g_loss = self.config.alpha * cycle + self.config.beta * colour  # Eq. 9
        for judges, fake in (self.d_photo, fake_y), (self.d_sketch, fake_x):
            for judge, weight in zip(judges, (1, self.config.edge_weight), strict=False):
                g_loss = g_loss + weight * distance_to(judge(self.as_judged(fake)), 1)
        g_loss = self.with_extra_losses(g_loss, x, y, fake_x, fake_y)
        self.g_optimizer.zero_grad()
        g_loss.backward()
        self.g_optimizer.step()

        self.d_photo.requires_grad_(True)
        self.d_sketch.requires_grad_(True)
        d_loss = torch.zeros((), device=self.device)
        for judges, real, fake in (
            (self.d_photo, y, self.photo_pool.query(fake_y.detach())),
            (self.d_sketch, x, self.sketch_pool.query(fake_x.detach())),
        ):
            real, fake = self.as_judged(real), self.as_judged(fake)
            for judge in judges:  # Eq. 1-6
                d_loss = d_loss + distance_to(judge(real), 1) + distance_to(judge(fake), 0)
        self.d_optimizer.zero_grad()
        d_loss.backward()
        self.d_optimizer.step()
        return g_loss, d_loss

    def train_epoch(self, epoch: int, sketches: Tensor, photos: Tensor) -> None:
        config = self.config
        self.g_optimizer.param_groups[0]["lr"] = config.generator_lr * config.rate_factor(epoch)
        self.d_optimizer.param_groups[0]["lr"] = config.discriminator_lr * config.rate_factor(epoch)
        loader: Iterable[tuple[Tensor, Tensor]] = DataLoader(
            Images(sketches, photos, bool(config.paired_losses)), config.batch_size, shuffle=True
        )
        for x, y in loader:
            self.step(x.to(self.device), y.to(self.device))
