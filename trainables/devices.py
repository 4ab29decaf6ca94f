"""Which device does the work, and why a GPU cannot."""

import contextlib
import re
import warnings
from typing import Literal

import torch

from infra.errors import InfraError, one_line

CPU = torch.device("cpu")
OLDEST_DRIVER = {"12": 525, "13": 580}  # By CUDA's major version.
OLDER_BUILD = "the CUDA 12.6 builds (cu126) of torch and torchvision"

Gpus = Literal["auto"] | float


class UnusableGPU(InfraError):
    """There should be a GPU, and PyTorch cannot use it."""


def trial_device(on_gpu: bool) -> torch.device:
    """Never the CPU in place of a GPU, where a study would take weeks."""
    return usable_gpu() if on_gpu else CPU


def trains_on_gpu(gpus: Gpus) -> bool:
    """For training in this process. `gpus` is `resources.gpus`, and 0 asks nothing of CUDA."""
    # The count comes from NVML, which also sees cards that CUDA cannot start.
    on_gpu = torch.cuda.device_count() > 0 if gpus == "auto" else gpus > 0
    trial_device(on_gpu)
    return on_gpu


def driver_device(gpus: Gpus) -> torch.device:
    """For the driver's short jobs, which a head without a GPU does on its CPU."""
    if gpus != 0:
        with contextlib.suppress(UnusableGPU, torch.OutOfMemoryError):
            return usable_gpu()
    return CPU


def usable_gpu() -> torch.device:
    try:
        with warnings.catch_warnings(action="ignore"):  # The error below says the same.
            torch.ones(1, device="cuda").item()
    except (AssertionError, RuntimeError) as error:
        if "out of memory" in str(error):  # The card is busy, which may pass.
            raise torch.OutOfMemoryError(one_line(error)) from error
        raise UnusableGPU(
            f"PyTorch cannot use the GPU: {_cause(str(error))}. "
            "To train on the CPU, --set resources.gpus=0"
        ) from error
    return torch.device("cuda")


def _cause(error: str) -> str:
    build = f"torch {torch.__version__}"
    if not torch.backends.cuda.is_built():
        return f"{build} is built without CUDA; install a CUDA build on every node"
    if re.search("too old|driver version is insufficient", error):
        oldest = OLDEST_DRIVER.get(str(torch.version.cuda).split(".")[0])
        needed = f"driver {oldest} or newer" if oldest else f"one for CUDA {torch.version.cuda}"
        return f"the NVIDIA driver is too old, as {build} needs {needed}; update it"
    if re.search("no NVIDIA driver|No CUDA GPUs", error):
        return (
            "this process sees no NVIDIA driver or card; a container needs `docker run --gpus all` "
            "or a limit of nvidia.com/gpu, and NVIDIA_VISIBLE_DEVICES"
        )
    if "no kernel image" in error:
        major, minor = torch.cuda.get_device_capability()
        card = f"the {torch.cuda.get_device_name()} is sm_{major}{minor}"
        built = [int(number) for number in re.findall(r"\d+", " ".join(torch.cuda.get_arch_list()))]
        if 10 * major + minor < min(built):
            return f"{card}, and {build} needs sm_{min(built)} or newer; install {OLDER_BUILD}"
        return f"{card}, which {build} is not built for; install a build for a newer CUDA"
    return one_line(error.partition("\n")[0])
