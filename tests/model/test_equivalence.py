"""The fast path against the literal transcription, in double precision."""

import dataclasses
import itertools

import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import transcription
from benchmarks.equivalence import paired_parameters, step_gaps
from model.he_cyclegan.generator import Generator
from model.he_cyclegan.method import HECycleGAN
from model.layers.haar import detail_bands
from model.training.trainer import Trainer
from tests.torch_settings import default_dtype

CPU = torch.device("cpu")
SMALL = HECycleGAN(image_size=32, width=4, residual_blocks=2)


@pytest.fixture(autouse=True)
def double_precision():
    with default_dtype(torch.float64):
        yield


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_haar_bands_are_those_of_pywavelets(half_height, half_width, seed):
    image = np.random.default_rng(seed).normal(size=(1, 2, 2 * half_height, 2 * half_width))
    _, (horizontal, vertical, diagonal) = pywt.dwt2(image, "haar")
    # The paper's high-pass filter is the negative of PyWavelets'.
    expected = np.stack([-horizontal, -vertical, diagonal], 2)
    ours = detail_bands(torch.from_numpy(image)).unflatten(1, (2, 3))
    literal = torch.stack(transcription.haar_details(torch.from_numpy(image)), 2)
    np.testing.assert_allclose(ours, expected, atol=1e-12)
    np.testing.assert_allclose(literal, expected, atol=1e-12)


@pytest.mark.parametrize("taps", list(itertools.product([False, True], repeat=3)))
@pytest.mark.parametrize("eca", [False, True])
@pytest.mark.parametrize("concatenates", [False, True])
def test_generator_outputs_for_every_subset_of_taps(taps, eca, concatenates):
    switches = {f"hffe_tap{tap}": on for tap, on in enumerate(taps, 1)}
    config = dataclasses.replace(SMALL, eca=eca, hffe_concatenates=concatenates, **switches)
    ours, literal = Generator(config), transcription.Generator(config)
    for own, theirs in paired_parameters(ours, literal):
        theirs.data.copy_(own)
    images = torch.rand(3, 3, 32, 48) * 2 - 1
    torch.testing.assert_close(ours(images), torch.cat([literal(image[None]) for image in images]))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"mswed_depth": 1, "alpha": 3.0, "beta": 0.5, "hffe_tap2": False},
        {"mswed_depth": 2, "beta": 0.0, "eca": False, "batch_size": 2},
        {"mswed_depth": 0, "hffe_tap1": False, "hffe_tap2": False, "hffe_tap3": False},
        {"hffe_concatenates": True, "hffe_tap3": False},
        {"image_size": (40, 64), "mswed_depth": None, "batch_size": 2},
        {"image_size": (64, 32), "hffe_concatenates": True},
        {"image_size": 48, "mswed_depth": 3, "discriminator_lr": 1e-3},
    ],
)
def test_losses_gradients_and_updates_over_three_steps(changes):
    gaps = step_gaps(dataclasses.replace(SMALL, **changes), CPU, 3, torch.float64)
    assert max(gaps.values()) < 1e-6, gaps


def test_the_comparison_notices_a_wrong_loss(monkeypatch):
    monkeypatch.setattr(
        "model.he_cyclegan.losses.least_squares", lambda s, target: (s - target).abs().mean()
    )
    assert step_gaps(SMALL, CPU, 1, torch.float64)["gradients"] > 1e-2


def test_the_papers_generator_has_its_known_size():
    assert round(sum(p.numel() for p in Generator(HECycleGAN()).parameters()) / 1e6, 1) == 11.4


def test_published_extra_losses_are_their_definitions():
    config = dataclasses.replace(
        SMALL,
        paired_l1_weight=15,
        cyclic_synthesis_weight=30,
        judge_reconstructions=True,
        long_cycle_weight=10,
    )
    pixels = np.random.default_rng(0).integers(256, size=(2, 4, 32, 32, 3), dtype=np.uint8)
    step = Trainer(config, *pixels, CPU, precision=torch.float64).step
    (sketch, photo), terms = step.generator_terms(*step.batch(step.drawn()), step.drawn())
    terms = dict(zip(step.term_names, terms, strict=True))
    to_photo, to_sketch = step.generators.children()
    x, y = sketch.real, photo.real
    fake_y, fake_x = to_photo(x), to_sketch(y)
    cycled_x, cycled_y = to_sketch(fake_y), to_photo(fake_x)
    discriminators = step.discriminators
    expected = {
        "paired_l1": (fake_y - y).abs().mean() + (fake_x - x).abs().mean(),
        "cyclic_synthesis": (fake_y - cycled_y).abs().mean() + (fake_x - cycled_x).abs().mean(),
        "long_cycle": (to_sketch(to_photo(cycled_x)) - x).abs().mean()
        + (to_photo(to_sketch(cycled_y)) - y).abs().mean(),
        "reconstruction_adversarial": (discriminators.photo.patch(cycled_y) - 1).square().mean()
        + (discriminators.sketch.patch(cycled_x) - 1).square().mean(),
    }
    torch.testing.assert_close({name: terms[name] for name in expected}, expected)
    for name, definition in expected.items():
        ours, defined = (
            torch.autograd.grad(term, to_photo.decoder[-1].bias, retain_graph=True)
            for term in (terms[name], definition)
        )
        torch.testing.assert_close(ours, defined, rtol=1e-3, atol=1e-4)
