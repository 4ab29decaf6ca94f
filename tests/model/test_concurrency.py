"""The step on two threads, which splits as it does on a card's streams."""

import dataclasses
import threading

import pytest
import torch

from benchmarks.gpu_checks import CONCURRENT_OPTIONS
from model.training import concurrency
from tests.model.test_training import EVERYTHING, OWN_LAYERS, PIX2PIX, SMALL, new_trainer, saved

ALL_TERMS = dataclasses.replace(SMALL, **CONCURRENT_OPTIONS, identity_rounds=0)
NO_CYCLE = dataclasses.replace(SMALL, alpha=0, beta=0, perceptual_weight=1, projected_weight=1)


@pytest.fixture(autouse=True)
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.mark.parametrize("config", [SMALL, ALL_TERMS, NO_CYCLE])
def test_two_threads_give_the_losses_and_gradients_of_one(config):
    split, joined = new_trainer(config, count=1), new_trainer(config, count=1)
    losses = split.train_epoch()
    torch.set_num_threads(1)
    assert losses == pytest.approx(joined.train_epoch(), rel=1e-4)
    for ours, theirs in zip(split.step.optimizers, joined.step.optimizers, strict=True):
        assert (ours.gradient - theirs.gradient).norm() < 5e-3 * theirs.gradient.norm()


def test_training_on_two_threads_resumes_exactly(tmp_path):
    whole, resumed = new_trainer(ALL_TERMS, count=3), new_trainer(ALL_TERMS, count=3)
    whole.train_epoch()
    resumed.restore(saved(whole, tmp_path))
    assert whole.train_epoch() == resumed.train_epoch()
    assert all(whole.step.state()[k].equal(v) for k, v in resumed.step.state().items())


@pytest.mark.parametrize(
    ("config", "threads", "used"),
    [(SMALL, 2, 2), (SMALL, 3, 1), (EVERYTHING, 2, 1), (OWN_LAYERS, 2, 1), (PIX2PIX, 2, 1)],
)
def test_only_independent_cycles_are_split_and_they_share_the_threads(config, threads, used):
    torch.set_num_threads(threads)
    trainer, seen = new_trainer(config, count=1), {}
    for generator in trainer.step.generators.values():
        generator.register_forward_hook(
            lambda *_: seen.update({threading.get_ident(): torch.get_num_threads()})
        )
    trainer.train_epoch()
    assert list(seen.values()) == [threads // used] * used
    assert torch.get_num_threads() == threads


def test_an_error_on_the_second_thread_is_raised_and_the_threads_are_given_back():
    with pytest.raises(ZeroDivisionError), concurrency.two_threads():
        concurrency.side_by_side(lambda number: 1 / number, [1, 0])
    assert torch.get_num_threads() == 2
    assert not concurrency.is_on()
