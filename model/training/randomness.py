"""The global random generators, which a method's own layers may draw from."""

import contextlib
import pickle
import random
from collections.abc import Iterator

import numpy as np
import torch


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """The caller gets its random state back. A CUDA graph reads the seed anew at each replay."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    cards = [device] if device.type == "cuda" else []
    # Kernels, graphs and `manual_seed` go to the current card.
    with torch.random.fork_rng(cards), torch.cuda.device(device if cards else -1):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if cards:
            torch.cuda.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def device_random_state(device: torch.device) -> bytes:
    state = torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()
    return state.numpy().tobytes()


def host_random_state(device: torch.device) -> bytes:
    """Of the generators that do not run on `device`."""
    pytorch = torch.get_rng_state().numpy() if device.type != "cpu" else None
    return pickle.dumps((random.getstate(), np.random.get_state(), pytorch))
