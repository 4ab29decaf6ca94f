import pytest
import torch
import torch.nn.functional as F

from benchmarks.equivalence import step_gaps
from model.he_cyclegan.method import HECycleGAN
from model.layers import winograd
from model.layers.winograd import WinogradConv
from model.training.randomness import seeded


@pytest.fixture(autouse=True)
def fixed_seed():
    with seeded(0, torch.device("cpu")):
        yield


@pytest.fixture
def at_any_size(monkeypatch):
    monkeypatch.setattr(winograd, "LEAST_CHANNELS", 1)
    monkeypatch.setattr(winograd, "LEAST_PIXELS", 1)


def gaps(layer, features):
    """From PyTorch's convolution in float64: of the result, and of both gradients."""
    ours = layer(features.requires_grad_())
    theirs = F.conv2d(features.double(), layer.weight.double())
    gradient = torch.randn_like(theirs)
    both = [
        [result, *torch.autograd.grad(result, (features, layer.weight), gradient.to(result))]
        for result in (ours, theirs)
    ]
    return [((a - b).norm() / b.norm()).item() for a, b in zip(*both, strict=True)]


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
@pytest.mark.parametrize("shape", [(1, 5, 6, 6), (3, 4, 10, 14), (2, 3, 9, 12), (1, 2, 3, 7)])
def test_it_is_the_convolution_whatever_the_shape(at_any_size, shape, layout):
    layer = WinogradConv(shape[1]).double().to(memory_format=layout)
    features = torch.randn(shape, dtype=torch.float64).contiguous(memory_format=layout)
    assert max(gaps(layer, features)) < 1e-12


def test_float32_rounds_little_at_the_papers_width():
    assert all(0 < gap < 5e-6 for gap in gaps(WinogradConv(256), torch.randn(1, 256, 34, 34)))


def test_a_gradient_penalty_can_differentiate_it_twice(at_any_size):
    features = torch.randn(2, 2, 6, 10, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(2, 2, 3, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(
        lambda x, w: torch.func.functional_call(WinogradConv(2), {"weight": w}, x),
        (features, weight),
        fast_mode=True,
    )


def test_scores_and_exports_keep_pytorchs_numbers():
    layer, features = WinogradConv(128), torch.randn(1, 128, 34, 34)
    plain = F.conv2d(features, layer.weight)
    assert not layer(features).equal(plain)
    with torch.no_grad():
        assert layer(features).equal(plain)
    assert layer.requires_grad_(False)(features).equal(plain)


def test_a_step_with_it_equals_the_transcription(at_any_size):
    config = HECycleGAN(image_size=(40, 32), width=4, residual_blocks=1, mswed_depth=1)
    assert max(step_gaps(config, torch.device("cpu"), 2, torch.float64).values()) < 1e-7
