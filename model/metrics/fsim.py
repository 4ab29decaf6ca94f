"""The feature similarity index on luminance (Zhang, Zhang, Mou and Zhang, 2011)."""

import functools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

SCALES, ORIENTATIONS = 4, 4
SHORTEST_WAVELENGTH, RADIAL_WIDTH, ANGULAR_OVERLAP = 6, 0.55, 1.2
CONGRUENCY_CONSTANT, GRADIENT_CONSTANT = 0.85, 160
TINY = 1e-7


def fsim(first: Tensor, second: Tensor) -> Tensor:
    """One score for each pair of (N, 3, height, width) images in [0, 255]."""
    luma = [_luminance(images) for images in (first, second)]
    congruency, gradient = [_phase_congruency(y) for y in luma], [_gradient(y) for y in luma]
    similarity = _agreement(congruency, CONGRUENCY_CONSTANT) * _agreement(
        gradient, GRADIENT_CONSTANT
    )
    weight = torch.maximum(*congruency)
    return (similarity * weight).sum((1, 2)) / weight.sum((1, 2))


def _luminance(images: Tensor) -> Tensor:
    images = F.avg_pool2d(images, max(1, round(min(images.shape[2:]) / 256)))
    return 0.299 * images[:, 0] + 0.587 * images[:, 1] + 0.114 * images[:, 2]


def _agreement(maps: list[Tensor], constant: float) -> Tensor:
    a, b = maps
    return (2 * a * b + constant) / (a * a + b * b + constant)


def _gradient(luma: Tensor) -> Tensor:
    scharr = luma.new_tensor([3, 10, 3]).outer(luma.new_tensor([1, 0, -1])) / 16
    return F.conv2d(luma[:, None], torch.stack([scharr, scharr.T])[:, None], padding=1).norm(dim=1)


@functools.lru_cache(maxsize=2)
def _log_gabor_filters(height: int, width: int) -> Tensor:
    """In the frequency domain, by orientation and scale."""
    axes = (torch.fft.fftfreq(n) * n / (n - n % 2) for n in (height, width))
    down, across = torch.meshgrid(*axes, indexing="ij")
    radius, angle = torch.hypot(down, across), torch.atan2(-across, down)
    centres = 1 / (SHORTEST_WAVELENGTH * 2.0 ** torch.arange(SCALES))
    radial = torch.exp(
        -(radius / centres[:, None, None]).log().square() / (2 * math.log(RADIAL_WIDTH) ** 2)
    )
    radial = radial / (1 + (radius / 0.45) ** 30)
    turn = angle - (torch.arange(ORIENTATIONS) * math.pi / ORIENTATIONS)[:, None, None]
    turn = torch.atan2(turn.sin(), turn.cos())
    angular = torch.exp(-turn.square() / (2 * (math.pi / ORIENTATIONS / ANGULAR_OVERLAP) ** 2))
    return angular[:, None] * radial


def _phase_congruency(luma: Tensor) -> Tensor:
    """Kovesi's measure, with the noise level estimated from the finest scale."""
    height, width = luma.shape[1:]
    filters = _log_gabor_filters(height, width).to(luma.device)
    responses = torch.fft.ifft2(torch.fft.fft2(luma)[:, None, None] * filters)
    total = responses.sum(2, keepdim=True)
    along_mean_phase = responses * (total / (total.abs() + TINY)).conj()
    energy = (along_mean_phase.real - along_mean_phase.imag.abs()).sum(2)

    finest = responses[:, :, 0].abs().square().flatten(2).median(2).values
    noise_power = finest / math.log(2) / filters[:, 0].square().sum((1, 2))
    spatial = torch.fft.ifft2(filters).real * math.sqrt(height * width)
    rayleigh = (noise_power * spatial.sum(1).square().sum((1, 2))).sqrt()
    threshold = rayleigh * (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7
    above_noise = (energy - threshold[:, :, None, None]).relu()
    return (above_noise.sum(1) + TINY) / (responses.abs().sum((1, 2)) + TINY)
