"""What a CUDA graph needs of the step, and what the working weights do, shown on CPU."""

import dataclasses

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from model.layers import norm
from model.training import loss_scale
from model.training.fast_path import PLAIN, WORKING_WEIGHTS
from tests.model.test_training import EVERYTHING, OWN_LAYERS, PIX2PIX, SMALL, new_trainer, saved


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        constants = [value for value in args if isinstance(value, int | float)]
        self.seen.append((function.__name__, *constants))
        return function(*args, **(kwargs or {}))


def operations_of(step):
    with Operations() as operations:
        step()
    return operations.seen


@pytest.mark.parametrize("config", [EVERYTHING, PIX2PIX])
@pytest.mark.parametrize(
    ("precision", "path"), [(torch.float32, PLAIN), (torch.float16, WORKING_WEIGHTS)]
)
def test_every_step_is_the_same_operations_with_no_word_to_or_from_the_host(
    config, precision, path
):
    trainer = new_trainer(config, precision=precision)
    trainer.step.fast_path = path
    trainer.begin_epoch()
    first = operations_of(trainer.step)
    trainer.epoch = 3
    trainer.begin_epoch()
    trainer.step()
    assert operations_of(trainer.step) == first
    forbidden = ("_local_scalar_dense", "nonzero", "lift_fresh", "rand", "normal")
    assert not [name for name, *_ in first if name.startswith(forbidden)]
    # Only dropout draws within a step.
    assert any(name.startswith("bernoulli") for name, *_ in first) == (config is PIX2PIX)


def test_all_state_stays_in_its_buffers(tmp_path):
    trainer = new_trainer(EVERYTHING)
    step = trainer.step

    def addresses():
        rates = step.generator_optimizer.rate, step.discriminator_optimizer.rate
        tensors = *step.state().values(), *step.plan.values(), *rates, step.position, step.loss_sums
        return [tensor.data_ptr() for tensor in (*tensors, *step.generators.parameters())]

    before = addresses()
    trainer.train_epoch()
    trainer.generators()
    trainer.restore(saved(trainer, tmp_path))
    trainer.train_epoch()
    assert step.state()["recognisers.photo.network.conv1.weight"].data_ptr() in before
    assert addresses() == before


def test_the_forward_pass_is_one_graph_for_any_alpha_beta_and_rate():
    graphs = []

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph

    @torch.compile(backend=backend, fullgraph=True)
    def loss(step, drawn):
        return (step.generator_terms(*step.batch(drawn), drawn)[1] * step.term_weights).sum()

    losses = set()
    for alpha, beta, rate in (10, 5, 2e-4), (1, 2, 1e-3):
        step = new_trainer(
            dataclasses.replace(SMALL, alpha=alpha, beta=beta, generator_lr=rate)
        ).step
        losses.add(loss(step, step.drawn()).item())
    assert len(graphs) == 1
    assert len(losses) == 2


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_mixed_precision_follows_full_precision_and_resumes(precision, tmp_path):
    mixed, full = new_trainer(SMALL, precision=precision), new_trainer(SMALL)
    mixed.step.fast_path = WORKING_WEIGHTS
    assert mixed.train_epoch()["cycle"] == pytest.approx(full.train_epoch()["cycle"], rel=0.05)
    full.restore(saved(mixed, tmp_path))
    mixed.restore(saved(full, tmp_path))
    assert mixed.train_epoch()["cycle"] == pytest.approx(full.train_epoch()["cycle"], rel=0.05)


@pytest.mark.parametrize("config", [EVERYTHING, PIX2PIX, OWN_LAYERS])
@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_working_weights_give_autocasts_losses_and_gradients(config, precision):
    plain, working = (new_trainer(config, count=1, precision=precision) for _ in range(2))
    working.step.fast_path = WORKING_WEIGHTS
    for trainer in (plain, working) * (precision == torch.float16):
        trainer.step.loss_scale.scale.fill_(32)
    assert working.train_epoch() == plain.train_epoch()
    for ours, theirs in zip(working.step.optimizers, plain.step.optimizers, strict=True):
        assert (ours.gradient - theirs.gradient).norm() < 0.01 * theirs.gradient.norm()


def test_working_weights_are_fresh_aligned_and_few_and_leave_a_norms_gains_alone():
    step = new_trainer(OWN_LAYERS).step
    for working, optimizer in zip(step.working_weights, step.optimizers, strict=True):
        optimizer.weights += 1
        replacing = working.refreshed(torch.bfloat16).replacing
        for weight, parameter in zip(replacing.values(), optimizer.parameters, strict=True):
            assert weight.equal(parameter.to(weight.dtype))
            assert weight.stride() == parameter.stride()
            assert weight.dtype == torch.float32 or weight.data_ptr() % 16 == 0
    generators = step.working_weights[0].refreshed(torch.bfloat16).replacing
    assert generators["sketch_to_photo.blocks.2.weight"].dtype == torch.float32
    assert generators["sketch_to_photo.blocks.0.first.weight"].dtype == torch.bfloat16
    wider = new_trainer(dataclasses.replace(SMALL, width=8, residual_blocks=9)).step
    assert sum(len(working.parts) for working in wider.working_weights) <= 12


def test_the_loss_scale_skips_and_moves_as_pytorchs_does(monkeypatch):
    monkeypatch.setattr(loss_scale, "STEPS_TO_DOUBLE", 3)
    step = new_trainer(SMALL, precision=torch.float16).step
    ours = step.discriminator_optimizer
    theirs = ours.weights.clone().requires_grad_()
    adam = torch.optim.Adam([theirs], 0.01, (0.5, 0.999))
    scaler = torch.GradScaler("cpu", growth_interval=3)
    ours.rate.fill_(0.01)
    for factor in 1, torch.inf, 2, 1, 3, 1, torch.nan, torch.inf, 1:
        ours.differentiate([factor * sum(p.exp().sum() for p in ours.parameters)], ours.parameters)
        ours.update()
        step.loss_scale.update(ours.overflowed)
        adam.zero_grad()
        scaler.scale(factor * theirs.exp().sum()).backward()
        scaler.step(adam)
        scaler.update()
        assert step.loss_scale.scale == scaler.get_scale()
        torch.testing.assert_close(ours.weights, theirs.detach())


def test_the_undocumented_batch_norm_call_is_instance_norm():
    features = torch.randn(3, 5, 6, 7).contiguous(memory_format=torch.channels_last)
    normalised = norm.normalise(features)
    torch.testing.assert_close(normalised, torch.nn.functional.instance_norm(features))
    assert normalised.stride() == features.stride()
