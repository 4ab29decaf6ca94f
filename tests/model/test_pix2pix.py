"""Pix2Pix against its paper's equations and its authors' networks."""

import dataclasses

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from model.pix2pix.method import Pix2Pix
from model.pix2pix.step import jittered
from model.pix2pix.unet import UNet
from tests.model.test_training import PIX2PIX, new_trainer


def millions(network):
    return round(sum(parameter.numel() for parameter in network.parameters()) / 1e6, 1)


def test_the_defaults_are_the_published_ones():
    config = Pix2Pix()
    with torch.device("meta"):
        unet, discriminator = config.generator(), config.discriminators()
    assert (millions(unet), millions(discriminator)) == (54.4, 2.8)
    assert [layer.p for layer in unet.modules() if isinstance(layer, nn.Dropout)] == [0.5] * 3
    assert config.loss_weights() == {"adversarial": 1, "l1": 100}
    assert (config.generator_lr, config.discriminator_lr, config.batch_size) == (2e-4, 2e-4, 1)
    assert config.flip and 256 * (1 + config.jitter) == 286


class Level(nn.Module):
    """The U-Net as nested levels of stock layers, around the weights of ours."""

    def __init__(self, downs, ups, is_first=True):
        super().__init__()

        def stock(layers):
            convolution, *rest = layers
            if not rest:
                return [convolution]
            norm = nn.BatchNorm2d(convolution.out_channels)
            norm.weight, norm.bias = rest[0].gain, rest[0].bias
            return [convolution, norm]

        inner = [Level(downs[1:], ups[:-1], False)] if len(downs) > 1 else []
        first = nn.Identity() if is_first else nn.LeakyReLU(0.2)
        self.layers = nn.Sequential(first, *stock(downs[0]), *inner, nn.ReLU(), *stock(ups[-1]))
        self.is_first = is_first

    def forward(self, x):
        return self.layers(x).tanh() if self.is_first else torch.cat([x, self.layers(x)], 1)


def test_the_unet_is_batch_norm_on_each_image_alone():
    unet = UNet(3, 5, 0.5).double().eval()
    for parameter in unet.parameters():
        nn.init.normal_(parameter, std=0.3)
    literal, images = Level(unet.encoder, unet.decoder).double(), torch.rand(2, 3, 32, 64).double()
    torch.testing.assert_close(unet(images), torch.cat([literal(image[None]) for image in images]))
    assert not isinstance(unet.decoder[-1][-1], nn.Dropout)  # Its width equals the image's.


@pytest.mark.parametrize("direction", ["sketch-to-photo", "photo-to-sketch"])
def test_the_losses_and_their_gradients_are_their_definitions(direction):
    config = dataclasses.replace(PIX2PIX, direction=direction, dropout=0, jitter=0, batch_size=2)
    trainer, before = new_trainer(config, count=2), new_trainer(config, count=2).step
    losses = trainer.train_epoch()
    sketches, photos = before.batch(before.drawn())
    x, y = (sketches, photos) if direction == "sketch-to-photo" else (photos, sketches)
    assert list(before.generators) == [direction.replace("-", "_")]
    fake = before.generators[direction.replace("-", "_")](x)

    def d(image):
        return before.discriminators(torch.cat([x, image], 1)).sigmoid()

    adversarial, l1 = -d(fake).log().mean(), (y - fake).abs().mean()
    expected = {
        "adversarial": adversarial,
        "l1": l1,
        "generator": adversarial + 100 * l1,
        "discriminator": -(d(y).log().mean() + (1 - d(fake.detach())).log().mean()) / 2,
    }
    assert losses == pytest.approx({k: loss.item() for k, loss in expected.items()}, rel=1e-5)
    for side in "generator", "discriminator":
        ours, theirs = (getattr(step, f"{side}_optimizer") for step in (trainer.step, before))
        theirs.differentiate([expected[side]], theirs.parameters)
        assert (ours.gradient - theirs.gradient).norm() < 1e-3 * theirs.gradient.norm()


@pytest.mark.parametrize(("left", "top"), [(0, 0), (3, 10), (8, 1)])
def test_jitter_is_an_enlargement_and_a_crop(left, top):
    images = torch.rand(1, 3, 40, 32)
    enlarged = F.interpolate(images, (50, 40), mode="bilinear")
    ours = jittered(images, torch.tensor([[left / 8, top / 10]]), 0.25)
    torch.testing.assert_close(ours, enlarged[..., top : top + 40, left : left + 32])


def test_partners_are_drawn_mirrored_and_cropped_alike():
    step = new_trainer(dataclasses.replace(PIX2PIX, batch_size=5)).step
    step.pixels[1].copy_(step.pixels[0])
    (real_pair, _), _ = step.generator_terms(*step.batch(step.drawn()), step.drawn())
    assert torch.equal(*real_pair.chunk(2, 1))
