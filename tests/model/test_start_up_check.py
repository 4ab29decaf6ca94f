"""The check's decisions, on CPU, with plain calls in place of CUDA graphs and times given."""

import dataclasses
import sys

import pytest
import torch
import torch.nn.functional as F

from model.layers.norm import PLAIN_KERNELS, NormKernels
from model.training.fast_path import FUSED, PLAIN, WORKING_WEIGHTS, FastPath
from model.training.start_up_check import StartUpCheck
from tests.model.test_training import OWN_LAYERS, PIX2PIX, SMALL, OwnLayers, new_trainer

LONG = dataclasses.replace(SMALL, epochs=100, mswed_depth=1)
SECONDS = {PLAIN.name: 3, WORKING_WEIGHTS.name: 2, "slow": 4}


def faithful(step):
    return lambda: step()


def new_check(*candidates, record=faithful):
    """Any path that `SECONDS` does not name is the fastest."""
    return StartUpCheck(candidates, record, lambda step, _: SECONDS.get(step.fast_path.name, 1))


def checked(check, config=LONG, precision=torch.bfloat16):
    """Also shows that the check leaves no trace: the epoch equals that of an unchecked trainer."""
    config = dataclasses.replace(config, epochs=100)
    trainer, untouched = (new_trainer(config, count=2, precision=precision) for _ in range(2))
    trainer.check = check
    losses = trainer.train_epoch()
    untouched.step.fast_path = trainer.step.fast_path
    assert losses == untouched.train_epoch()
    torch.testing.assert_close(trainer.step.state(), untouched.step.state(), rtol=0, atol=0)
    return trainer.step.fast_path, trainer.replay is not trainer.step


def path_with(normalise, name="own"):
    return FastPath(name, kernels=lambda: NormKernels(normalise, PLAIN_KERNELS.reflect))


def rounding_once(features, *rest):
    """As the fused norm does. Its layout differs too, which moves dropout's mask."""
    return PLAIN_KERNELS.normalise(features.float().contiguous(), *rest).to(features.dtype)


def with_no_gradient_from_the_margin(features, slope, residual, margin):
    inside = PLAIN_KERNELS.normalise(features, slope, residual, 0)
    zeros = F.pad(inside, (margin,) * 4)
    return zeros + (PLAIN_KERNELS.reflect(inside, margin) - zeros).detach()


def without_a_compiler(*_):
    raise FileNotFoundError("Failed to find C compiler")


def failing_in_the_discriminators_half(features, slope, residual, margin):
    if slope == 0.2 and len(features) == 2:
        raise RuntimeError("out of resources")
    return PLAIN_KERNELS.normalise(features, slope, residual, margin)


@pytest.mark.parametrize(
    ("config", "precision"),
    [
        (LONG, torch.bfloat16),
        (PIX2PIX, torch.float16),
        (dataclasses.replace(OWN_LAYERS, host_noise=False, mswed_depth=0), torch.bfloat16),
    ],
)
def test_the_fastest_path_that_agrees_is_kept(config, precision):
    own = path_with(rounding_once)
    assert checked(new_check(own), config, precision) == (own, True)


def test_a_slower_path_is_not():
    assert checked(new_check(path_with(rounding_once, "slow"))) == (PLAIN, True)


def test_paths_that_are_wrong_or_fail_are_passed_over_with_their_causes(caplog, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    monkeypatch.delitem(sys.modules, "model.layers.fused_norm", raising=False)
    bad = with_no_gradient_from_the_margin, without_a_compiler, failing_in_the_discriminators_half
    check = new_check(FUSED, *map(path_with, bad), WORKING_WEIGHTS)
    assert checked(check, precision=torch.float16) == (WORKING_WEIGHTS, True)
    causes = "triton", "a kernel is off by", "C compiler", "out of resources"
    assert all(cause in text for cause, text in zip(causes, caplog.messages, strict=True))


def test_a_layer_that_working_weights_would_leave_untrained_keeps_the_plain_path(monkeypatch):
    def generator(config):
        network = super(OwnLayers, config).generator()
        layer = network.encoder[1]
        kept = layer.weight  # Past the module, so no working copy can stand in for it.
        layer.forward = lambda features: F.conv2d(features, kept, stride=2, padding=1)
        return network

    monkeypatch.setattr(OwnLayers, "generator", generator)
    assert checked(new_check(WORKING_WEIGHTS), OWN_LAYERS) == (PLAIN, True)


def stuck_on_one_batch(step):
    def replay():
        position = step.position.clone()
        step.position.zero_()
        step()
        step.position.copy_(position + 1)

    return replay


def without_the_discriminators_update(step):
    def replay():
        before = step.discriminator_optimizer.weights.clone()
        step()
        step.discriminator_optimizer.weights.copy_(before)

    return replay


def with_one_dropout_mask(step):
    def replay():
        with torch.random.fork_rng([]):
            step()

    return replay


def failing_midway(step):
    step.position.zero_()
    step()
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize(
    "record",
    [
        lambda step: lambda: None,
        stuck_on_one_batch,
        without_the_discriminators_update,
        with_one_dropout_mask,
        failing_midway,
    ],
)
def test_a_replay_that_is_not_faithful_is_not_used(record):
    assert checked(new_check(record=record), PIX2PIX, torch.float32) == (PLAIN, False)


def test_a_step_that_draws_on_the_host_stays_eager(caplog):
    assert checked(new_check(), OWN_LAYERS) == (PLAIN, False)
    assert "draws on the host" in caplog.text


def test_a_worker_checks_each_kind_of_step_once_and_survives_a_later_failure():
    timed = []
    check = StartUpCheck([WORKING_WEIGHTS], faithful, lambda *_: -len(timed.append(1) or timed))
    assert checked(check, PIX2PIX) == (WORKING_WEIGHTS, True)
    alike = dataclasses.replace(PIX2PIX, l1_weight=3.0, generator_lr=1e-3, seed=4)
    assert checked(check, alike) == (WORKING_WEIGHTS, True)
    assert len(timed) == 2
    checked(check, dataclasses.replace(PIX2PIX, batch_size=2))
    assert len(timed) == 4
    check.record = failing_midway
    assert checked(check, alike) == (PLAIN, False)


def test_a_full_card_or_a_diverging_trial_decides_nothing():
    def exhausted(*_):
        raise torch.OutOfMemoryError

    check = new_check(path_with(exhausted))
    with pytest.raises(torch.OutOfMemoryError):
        checked(check, PIX2PIX)
    step = new_trainer(dataclasses.replace(PIX2PIX, l1_weight=1e39)).step
    assert check.fastest_replay(step) is step
    assert not check.found
