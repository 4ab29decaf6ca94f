"""Why a GPU cannot be used. Only the missing driver is real here; the rest use PyTorch's words."""

import pytest
import torch

from trainables.devices import CPU, UnusableGPU, driver_device, trains_on_gpu, trial_device

TOO_OLD = "The NVIDIA driver on your system is too old (found version 12040). Please update"
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nSearch for"


@pytest.fixture
def cuda_fails_with(monkeypatch):
    def arrange(message, card=("Tesla V100", (7, 0)), is_built=True):
        def start():
            raise RuntimeError(message)

        monkeypatch.setattr(torch, "ones", lambda *_, **__: start())
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: is_built)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: card[0])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: card[1])
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_120"])

    return arrange


@pytest.mark.skipif(torch.cuda.is_available() or not torch.version.cuda, reason="needs no GPU")
def test_a_container_without_the_device_is_named():
    with pytest.raises(UnusableGPU, match="docker run --gpus all"):
        trial_device(on_gpu=True)
    assert (driver_device(1), trains_on_gpu("auto")) == (CPU, False)


@pytest.mark.parametrize(
    ("message", "machine", "cause"),
    [
        (TOO_OLD, {}, "needs driver 580 or newer"),
        (NO_KERNEL, {}, r"Tesla V100 is sm_70, .* needs sm_75 or newer; install .*cu126"),
        (NO_KERNEL, {"card": ("X900", (15, 0))}, "X900 is sm_150, which .* is not built for"),
        ("Torch not compiled with CUDA enabled", {"is_built": False}, "built without CUDA"),
        ("CUDA error: uncorrectable ECC error\nmore", {}, r"uncorrectable ECC error\. To train"),
    ],
)
def test_an_unusable_gpu_is_never_swapped_for_the_cpu(cuda_fails_with, message, machine, cause):
    cuda_fails_with(message, **machine)
    for start in (lambda: trial_device(on_gpu=True)), (lambda: trains_on_gpu("auto")):
        with pytest.raises(UnusableGPU, match=cause) as error:
            start()
        assert len(str(error.value)) <= 400  # What survives the way to the driver.


def test_a_busy_card_is_not_called_unusable(cuda_fails_with):
    cuda_fails_with("CUDA error: out of memory")
    with pytest.raises(torch.OutOfMemoryError):
        trial_device(on_gpu=True)


def test_no_gpus_means_that_cuda_is_never_asked(monkeypatch):
    monkeypatch.setattr(torch, "ones", None)
    monkeypatch.setattr(torch, "cuda", None)
    assert (driver_device(0), trains_on_gpu(0), trial_device(on_gpu=False)) == (CPU, False, CPU)
