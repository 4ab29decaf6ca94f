"""What a CUDA graph needs of the step, shown on CPU, and the real thing where there is a GPU."""

import dataclasses

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks import gpu_checks
from model.training.cuda_graph import checked_replay
from tests.model.test_training import EVERYTHING, SMALL, new_trainer, saved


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


@pytest.mark.parametrize("precision", [torch.float32, torch.float16])
def test_every_step_is_the_same_operations_with_no_word_to_or_from_the_host(precision):
    trainer = new_trainer(EVERYTHING, precision=precision)
    trainer.begin_epoch()
    first = operations_of(trainer.step)
    trainer.epoch = 3
    trainer.begin_epoch()
    trainer.step()
    assert operations_of(trainer.step) == first
    forbidden = ("_local_scalar_dense", "nonzero", "lift_fresh", "rand", "normal", "bernoulli")
    assert not [name for name, *_ in first if name.startswith(forbidden)]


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
    assert mixed.train_epoch()["cycle"] == pytest.approx(full.train_epoch()["cycle"], rel=0.05)
    full.restore(saved(mixed, tmp_path))
    mixed.restore(saved(full, tmp_path))
    assert mixed.train_epoch()["cycle"] == pytest.approx(full.train_epoch()["cycle"], rel=0.05)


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


def failing_midway(step):
    step()
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize(
    ("record", "trusted"),
    [
        (lambda step: lambda: step(), True),
        (lambda step: lambda: None, False),
        (stuck_on_one_batch, False),
        (without_the_discriminators_update, False),
        (failing_midway, False),
    ],
)
def test_only_a_faithful_replay_is_used_and_the_check_leaves_no_trace(record, trusted):
    checked, untouched = new_trainer(SMALL), new_trainer(SMALL)
    checked.begin_epoch()
    checked.replay = checked_replay(checked.step, record)
    assert (checked.replay is not checked.step) == trusted
    assert checked.train_epoch() == untouched.train_epoch()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("check", gpu_checks.CHECKS, ids=lambda check: check.__name__)
def test_on_a_gpu(check):
    check()
