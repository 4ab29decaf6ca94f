"""Whatever a caller has set in PyTorch changes neither scores nor training, and is given back."""

import numpy as np
import pytest
import torch

from model.inference.translation import translate_pixels
from model.metrics.paired import score_pairs, ssim
from model.training.precision import full_precision
from tests.model.test_training import CPU, SMALL, new_trainer
from tests.torch_settings import default_dtype, lower_matmul_precision

BACKENDS = torch.backends
OPERATIONS = BACKENDS.cudnn.conv, BACKENDS.cuda.matmul, BACKENDS.mkldnn.conv, BACKENDS.mkldnn.matmul


def precisions():
    return [operation.fp32_precision for operation in OPERATIONS]


def results():
    trainer = new_trainer(SMALL, count=2)
    losses = trainer.train_epoch()
    sketches = trainer.step.pixels[0].numpy()
    photos = translate_pixels(trainer.generators()["sketch_to_photo"], sketches)
    return losses, photos, score_pairs(ssim, photos, sketches, CPU)


@pytest.mark.parametrize(
    "setting",
    [
        lambda: torch.autocast("cpu"),
        torch.no_grad,
        torch.inference_mode,
        lower_matmul_precision,
        lambda: default_dtype(torch.float64),
        lambda: default_dtype(torch.bfloat16),
        lambda: BACKENDS.flags(fp32_precision="bf16"),
        lambda: BACKENDS.flags(fp32_precision="tf32"),
        lambda: BACKENDS.mkldnn.flags(enabled=False, allow_tf32=None),
    ],
)
def test_a_callers_setting_changes_nothing_and_is_given_back(setting):
    expected, outside = results(), precisions()
    with setting():
        inside = precisions()
        np.testing.assert_equal(results(), expected)
        with full_precision():
            assert set(precisions()) == {"ieee"}
        assert precisions() == inside
    assert precisions() == outside
    assert BACKENDS.cudnn.allow_tf32 and not BACKENDS.cudnn.benchmark
