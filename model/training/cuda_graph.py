"""Replays the whole training step as one CUDA graph, once it has matched eager steps."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

from model.training.step import Step

logger = logging.getLogger(__name__)

CHECKED_STEPS = 3
# cuDNN's kernels are not repeatable, so a replay may differ from an eager run by this many times
# the gap between two eager runs, plus a share of the distance that the steps moved the state.
NOISE_ALLOWANCE, MOVEMENT_ALLOWANCE = 3.0, 0.05

Replay = Callable[[], None]


def capture(step: Step) -> Replay:
    side_stream = torch.cuda.Stream()
    side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        for _ in range(CHECKED_STEPS):
            step.position.zero_()
            step()
    torch.cuda.current_stream().wait_stream(side_stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        step()
    return graph.replay


def checked_replay(step: Step, record: Callable[[Step], Replay] = capture) -> Replay:
    """A replay of `step`, or `step` itself if none can be trusted. Leaves the state as it was."""
    live = step.state() | {"losses": step.loss_sums, "position": step.position}
    start = {name: tensor.clone() for name, tensor in live.items()}

    def rewind() -> None:
        torch._foreach_copy_(list(live.values()), list(start.values()))

    def outcome(run: Replay) -> dict[str, Tensor]:
        rewind()
        if step.scaler.is_enabled():  # At its first scale fp16 overflows, and steps are skipped.
            live["scaler.scale"].clamp_(max=128)
        with torch.random.fork_rng([step.device] if step.device.type == "cuda" else []):
            for _ in range(min(CHECKED_STEPS, len(step.plan["images"]))):
                run()
        return {name: tensor.clone() for name, tensor in live.items()}

    try:
        eager = outcome(step)
        noise, movement = _gaps(eager, outcome(step)), _gaps(eager, start)
        replay = record(step)
        for part, gap in _gaps(eager, outcome(replay)).items():
            if not gap <= NOISE_ALLOWANCE * noise[part] + MOVEMENT_ALLOWANCE * movement[part]:
                logger.warning(
                    "The CUDA graph's %s differs from eager steps; training eagerly", part
                )
                return step
        return replay
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        logger.warning("The step cannot be captured as a CUDA graph (%s); training eagerly", error)
        return step
    finally:
        rewind()


def _gaps(first: dict[str, Tensor], second: dict[str, Tensor]) -> dict[str, float]:
    """The L1 distance between two states, tensor by tensor."""
    return {name: float((first[name].double() - second[name]).abs().sum()) for name in first}
