import functools
import os
import warnings

import lpips
import numpy as np
import piq
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.metrics import structural_similarity
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torchmetrics.image.fid import _compute_fid
from torchmetrics.image.kid import poly_mmd

from model import pretrained
from model.backbone import normalised, read_weights
from model.data.demo import draw_face
from model.data.folders import image_files, read_resized
from model.errors import InputError
from model.metrics import paired
from model.metrics.dino import DinoFeatures
from model.metrics.distances import frechet_distance, frechet_with_influence, kernel_distance
from model.metrics.evaluation import evaluate_folders
from model.metrics.evaluator import Evaluator
from model.metrics.inception import InceptionFeatures
from model.metrics.protocol import checked_size
from model.pixels import to_signed
from trainables import validation

CPU = torch.device("cpu")


def drawn(as_sketch, size):
    return np.stack([draw_face(number, as_sketch).resize((size, size)) for number in range(3)])


@given(st.integers(2, 60), st.integers(2, 60))
def test_fid_is_torchmetrics_with_fewer_or_more_images_than_features(first_count, second_count):
    random = np.random.default_rng(0)
    first, second = random.normal(size=(first_count, 16)), random.normal(1, 2, (second_count, 16))
    moments = [torch.from_numpy(m) for x in (first, second) for m in (x.mean(0), np.cov(x.T))]
    assert frechet_distance(first, second) == pytest.approx(float(_compute_fid(*moments)), rel=1e-5)


def test_kid_is_torchmetrics():
    first, second = np.random.default_rng(0).normal([[[0]], [[0.3]]], size=(2, 600, 8))
    expected = float(poly_mmd(torch.from_numpy(first), torch.from_numpy(second)))
    assert kernel_distance(first, second).value == pytest.approx(expected)


@pytest.mark.parametrize("count", [12, 60])
def test_an_images_influence_on_fid_is_what_leaving_it_out_takes_away(count):
    random = np.random.default_rng(0)
    first, second = random.normal(size=(count, 16)), random.normal(1, 2, (count + 5, 16))
    for sets, influence in zip(
        [(first, second), (second, first)], frechet_with_influence(first, second)[1:], strict=True
    ):
        own, other = sets
        without = [frechet_distance(np.delete(own, row, 0), other) for row in range(len(own))]
        assert np.corrcoef(influence, without)[0, 1] < -0.85
        assert influence.std() == pytest.approx(np.std(without), rel=0.25)


def test_ssim_is_scikit_images():
    sketches, photos = drawn(True, 64), drawn(False, 64)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    expected = [
        structural_similarity(*pair, **options) for pair in zip(sketches, photos, strict=True)
    ]
    np.testing.assert_allclose(
        paired.score_pairs(paired.ssim, sketches, photos, CPU), expected, atol=1e-4
    )


@pytest.mark.parametrize("size", [64, 75, 400])
def test_fsim_is_piqs(size):
    sketches, photos = drawn(True, size), drawn(False, size)
    tensors = [torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 for pixels in (sketches, photos)]
    expected = piq.fsim(*tensors, reduction="none", chromatic=False)
    ours = paired.score_pairs(paired.feature_similarity, sketches, photos, CPU)
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_an_unknown_file_in_the_old_format_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save(
        {"weight": MakesAFolder()}, tmp_path / "old.pth", _use_new_zipfile_serialization=False
    )
    with pytest.raises(InputError, match="give a safetensors file"):
        read_weights(tmp_path / "old.pth")
    assert not (tmp_path / "made").exists()


def test_lpips_is_the_lpips_packages(monkeypatch):
    # The package cannot load its own heads under this PyTorch.
    monkeypatch.setattr(torch, "load", functools.partial(torch.load, weights_only=False))
    weights = read_weights(pretrained.weights_file(pretrained.VGG16))
    with warnings.catch_warnings(action="ignore"):  # It calls torchvision in a deprecated way.
        network = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    keys = network.net.state_dict()
    network.net.load_state_dict({k: weights["features." + k.partition(".")[2]] for k in keys})
    sketches, photos = drawn(True, 40)[:, :, :32].copy(), drawn(False, 40)[:, :, :32].copy()
    (ours,) = Evaluator(pretrained.INCEPTION, CPU).against_partners(photos, [sketches])
    expected = paired.score_pairs(network, sketches, photos, CPU)
    np.testing.assert_allclose(ours["lpips"], expected, rtol=1e-5)


def test_dino_features_are_timms():
    path, pixels = pretrained.weights_file(pretrained.DINO), drawn(False, 224)[:1]
    network = timm.create_model(
        pretrained.DINO.removeprefix("timm/"),
        pretrained=True,
        img_size=224,
        pretrained_cfg_overlay={"state_dict": read_weights(path)},
    )
    expected = network.eval()(normalised(to_signed(torch.from_numpy(pixels)))).detach()
    np.testing.assert_allclose(DinoFeatures(path, CPU)(pixels), expected, atol=1e-3)


def test_scores_in_memory_are_those_of_saved_files_paired_by_name(tmp_path):
    sets = {"generated": drawn(True, 32), "real": drawn(False, 32)}
    for folder, pixels in sets.items():
        (tmp_path / folder).mkdir()
        for name, image in zip("abc" if folder == "real" else "bcd", pixels, strict=True):
            Image.fromarray(image).save(tmp_path / folder / f"{name}.png")
    scores = evaluate_folders(tmp_path / "generated", tmp_path / "real", 32, pretrained.INCEPTION)
    evaluator = Evaluator(pretrained.INCEPTION, CPU)
    features = map(evaluator.inception, sets.values())
    assert scores["fid"] == pytest.approx(frechet_distance(*features), rel=1e-4)
    (pairs,) = evaluator.against_partners(sets["real"][1:], [sets["generated"][:2]])
    assert scores["ssim"] == pytest.approx(pairs["ssim"].mean(), abs=1e-5)
    assert scores["protocol"]["pairs"] == 2
    assert 0.1 < scores["lpips"] < 1


@pytest.mark.parametrize("kept_bytes", [0, 2**30])
def test_validation_scores_are_the_evaluators_whether_or_not_it_keeps_features(
    kept_bytes, tmp_path, monkeypatch
):
    monkeypatch.setattr(validation, "MOST_KEPT_BYTES", kept_bytes)
    made, real, evaluator = drawn(True, 32), drawn(False, 32), Evaluator(pretrained.INCEPTION, CPU)
    (tmp_path / "real").write_bytes(validation.encode_real_features(evaluator, real, "dino_fd"))
    scorer = validation.Validation(
        evaluator, validation.read_real_features(tmp_path / "real"), real[:2]
    )
    (measures,) = evaluator.measure([made], real[:2])
    expected = frechet_distance(measures["dino"], evaluator.dino(real))
    assert scorer.scores(made, "dino_fd")["dino_fd"] == pytest.approx(expected)
    assert scorer.lpips(made) == pytest.approx(measures["lpips"].mean())
    assert scorer.ssim(made) == pytest.approx(measures["ssim"].mean())


def test_evaluate_pairs_cyclegans_results_in_one_folder_at_any_proportions(tmp_path):
    for number, (sketch, photo) in enumerate(zip(drawn(True, 48), drawn(False, 48), strict=True)):
        for role, image in (
            ("real_A", sketch),
            ("fake_B", sketch),
            ("real_B", photo),
            ("rec_B", photo),
        ):
            Image.fromarray(image).save(tmp_path / f"{number}_{role}.png")
    scores = evaluate_folders(tmp_path, tmp_path, checked_size("32x40"), pretrained.INCEPTION)
    made, real = (
        read_resized(sorted(tmp_path.glob(f"*{r}_B*")), (32, 40)) for r in ("fake", "real")
    )
    assert scores["ssim"] == pytest.approx(paired.score_pairs(paired.ssim, made, real, CPU).mean())
    counted = [scores["protocol"][key] for key in ("generated", "real", "pairs", "size", "name")]
    assert counted == [3, 3, 3, [32, 40], "as-saved"]
    for size in "31", "64x", "64x4000", "-64":
        with pytest.raises(InputError, match="N or WIDTHxHEIGHT"):
            checked_size(size)


def test_tensorflow_weights_run_in_their_own_network_and_nothing_stands_in(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "load_state_dict", lambda *_: None)
    torch.save({}, tmp_path / "empty.pth")
    network = FeatureExtractorInceptionV3("inception", ["2048"], str(tmp_path / "empty.pth")).eval()
    monkeypatch.undo()
    torch.save(network.state_dict(), tmp_path / "tf.pth")
    pixels = drawn(False, 32)[:2]
    expected = network(torch.from_numpy(pixels).permute(0, 3, 1, 2))[0]
    np.testing.assert_allclose(
        InceptionFeatures(tmp_path / "tf.pth", CPU)(pixels), expected, rtol=1e-3, atol=1e-9
    )
    with pytest.raises(InputError, match="no Inception v3 weights"):
        InceptionFeatures(tmp_path / "empty.pth", CPU)

    def offline(*_, **__):
        raise OSError

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    with pytest.raises(InputError, match="cannot download the weights tensorflow"):
        pretrained.weights_file("tensorflow")


def test_reference_scores_on_the_cuhk_test_set(cuhk):
    sketches, photos = (
        read_resized(image_files(cuhk / f"Testing {kind}"), 256) for kind in ("sketch", "photo")
    )
    evaluator = Evaluator(pretrained.INCEPTION, CPU)
    fid = frechet_distance(evaluator.inception(sketches), evaluator.inception(photos))
    assert fid == pytest.approx(166.69, rel=0.005)
    ssim = paired.score_pairs(paired.ssim, sketches, photos, CPU)
    assert ssim.mean() == pytest.approx(0.5543, abs=0.001)
