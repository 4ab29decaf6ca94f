"""The Triton kernels and `benchmarks.gpu`, as far as they go without a card."""

import json
import subprocess
import sys

import pytest
import torch

from benchmarks import gpu, gpu_training
from benchmarks.gpu_setup import new_setup
from tests.support import REPOSITORY, Process

ABSENT_FROM_A_BARE_MACHINE = [
    *("hpo", "infra", "search_spaces", "trainables", "ray", "optuna", "mlflow", "boto3"),
    *("pydantic", "scipy", "lpips", "torchmetrics", "torch_fidelity", "onnx", "pillow_heif"),
]


def without(modules, code):
    return [
        sys.executable,
        "-c",
        f"import sys; sys.modules.update(dict.fromkeys({modules}))\n{code}",
    ]


@pytest.fixture(scope="module")
def small_inception(tmp_path_factory):
    gpu_training.write_small_inception(path := tmp_path_factory.mktemp("weights") / "inception")
    assert path.stat().st_size < 64 * 2**20
    return path


def test_every_part_passes_a_rehearsal_on_a_bare_machine(faces, small_inception, tmp_path):
    """`kernels` and `transcription` run the real kernels, both ways, in Triton's interpreter."""
    command = without(ABSENT_FROM_A_BARE_MACHINE, "from benchmarks.gpu import main; exit(main())")
    command += ["--rehearse", "--data", faces, "--inception", small_inception, "--epochs", "2"]
    command += ["--seconds", "9999"]
    env = {"TRITON_INTERPRET": "1", "HF_HUB_OFFLINE": "1", "PYTHONPATH": str(REPOSITORY)}
    Process(command, tmp_path, env).finish()
    lines = (tmp_path / "gpu-run" / "rehearsal" / "results.jsonl").read_text().splitlines()
    results = {row["part"]: row["result"] for row in map(json.loads, lines)}
    assert list(results) == gpu.NAMES
    assert results["kernels"]["torch.float32"] < 1e-5
    assert max(results["transcription"]["working weights and the fused norm, torch.float32"]) < 1e-3
    assert results["train"]["test_fid"] > results["train"]["floor_fid"] > 0


def test_a_call_that_runs_out_of_time_is_resumed_by_the_next(
    faces, small_inception, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(gpu, "NAMES", ["resume", "train"])
    monkeypatch.setattr("os.environ", {"TRITON_INTERPRET": "1"})  # Triton must not see it.
    options = ["--rehearse", "--to", tmp_path, "--data", faces, "--inception", small_inception]
    monkeypatch.setattr(sys, "argv", ["gpu", *map(str, options), "--epochs=2", "--seconds=0"])
    assert [gpu.main() for _ in range(4)] == [gpu.UNFINISHED, gpu.UNFINISHED, 0, 0]
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [row["part"] for row in rows] == ["resume", "train"]
    assert rows[1]["result"]["best_epoch"] == 2


def test_training_and_translating_need_no_triton():
    code = """
from benchmarks.step import *
from model.inference.translation import translate_pixels
config = HECycleGAN(image_size=32, width=2, residual_blocks=1)
trainer = Trainer(config, *noise(config, 1), torch.device("cpu"))
trainer.train_epoch()
translate_pixels(trainer.generators()["sketch_to_photo"], noise(config, 1)[0])
"""
    run = subprocess.run(without(["triton"], code), cwd=REPOSITORY, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("capability", [75, 80, 86, 89, 90, 100])
def test_the_kernels_compile(capability):
    """As they are launched for a residual block at the paper's size."""
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget

    from model.layers import fused_norm, triton_kernels

    features = "*bf16" if capability >= 80 else "*fp16"
    types = dict.fromkeys(("x", "residual", "out", "grad"), features)
    types |= {"sums": "*fp32", "stats": "*fp32", "slope": "fp32", "epsilon": "fp32"}
    types |= dict.fromkeys(("H", "W", "C", "sum_count"), "i32")
    given = fused_norm.launch_for((1, 256, 64, 64)).arguments | {"ADDS": True, "MARGIN": 1}
    for name in "sum_features", "normalise", "sum_gradients", "input_gradient", "reflect", "fold":
        kernel = getattr(triton_kernels, name)
        signature = {argument: types.get(argument, "constexpr") for argument in kernel.arg_names}
        constants = {key: given[key] for key, kind in signature.items() if kind == "constexpr"}
        aligned = {
            (place,): [["tt.divisibility", 16]]
            for place, (key, kind) in enumerate(signature.items())
            if kind.startswith("*") or key == "C"
        }
        source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
        target = GPUTarget("cuda", capability, 32)
        assert triton.compile(source, target, fused_norm.COMPILER_OPTIONS).asm["cubin"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("check", gpu.CHECKS, ids=lambda check: check.__name__)
def test_on_a_gpu(check):
    assert check(new_setup(rehearsing=False))
