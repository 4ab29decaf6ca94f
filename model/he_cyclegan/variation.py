"""Random changes to the training images, so that a model also takes other people's sketches.

Each function takes images in [-1, 1], and a row of draws in [0, 1) for each image.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from model.pixels import pixel_centres

MOVE_DRAWS, RESTYLE_DRAWS = 4, 11


def moved(images: Tensor, draws: Tensor, reach: float) -> Tensor:
    """Half of the images are zoomed by up to `reach`, and their centres move by up to half that.

    The others stay as they are, since resampling softens an image.
    """
    chosen, zoom, shift = draws[:, None, None].split([1, 1, 2], -1)
    centres = pixel_centres(images)
    grid = centres + reach * ((2 * zoom - 1) * centres + 2 * shift - 1)
    resampled = F.grid_sample(images, grid.to(images.dtype), "bicubic", "border", False)
    return _where(chosen < 0.5, resampled.clamp(-1, 1), images)


def restyled(sketches: Tensor, draws: Tensor, share: float) -> Tensor:
    """A `share` of the sketches get other strokes, contrast and paper."""
    chosen, *signed = draws[:, :7, None, None, None].unbind(1)
    width, gamma, greyness, shading, grain, phase = (2 * draw - 1 for draw in signed)
    light = (sketches + 1) / 2
    thicker, thinner = -F.max_pool2d(-light, 3, 1, 1), F.max_pool2d(light, 3, 1, 1)
    light = light + width.abs() / 2 * (torch.where(width > 0, thicker, thinner) - light)
    light = light.clamp(min=1e-3) ** (gamma / 2).exp()
    light = torch.minimum(light, 1 - 0.3 * greyness.relu())  # Grey paper hides faint strokes.
    corners = draws[:, 7:].view(-1, 1, 2, 2)
    shade = F.interpolate(corners, light.shape[2:], mode="bilinear", align_corners=True)
    light = light * (1 - 0.2 * (shading + 1) * shade)
    light = light + 0.06 * grain.relu() * _noise(light, phase)
    return _where(chosen < share, (2 * light - 1).to(sketches.dtype), sketches)


def _noise(images: Tensor, phase: Tensor) -> Tensor:
    """White noise from one draw, where a draw for each pixel would swell the epoch's plan."""
    height, width = images.shape[2:]
    places = torch.arange(height * width, device=images.device).view(height, width)
    return ((places * places % 65_521) * (2 + phase)).sin()


def _where(chosen: Tensor, changed: Tensor, images: Tensor) -> Tensor:
    return torch.where(chosen, changed, images).contiguous(memory_format=torch.channels_last)
