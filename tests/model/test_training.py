import dataclasses
import json
import random

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from benchmarks.gpu_checks import OPTIONS
from benchmarks.step import noise
from model import pretrained
from model.errors import Diverged, InputError
from model.he_cyclegan.augment import augment
from model.he_cyclegan.discriminators import MSWED
from model.he_cyclegan.generator import ResidualBlock
from model.he_cyclegan.method import HECycleGAN, deepest_mswed
from model.he_cyclegan.pool import ImagePool, draw_slots
from model.he_cyclegan.variation import RESTYLE_DRAWS, moved, restyled
from model.inference.translation import translate_pixels
from model.inference.weights_file import encode_weights, read_generators
from model.pix2pix.method import Pix2Pix
from model.recognition.recogniser import untuned_recognisers
from model.training.epoch_plan import draw_images
from model.training.perceptual import PerceptualFeatures
from model.training.trainer import Trainer

CPU = torch.device("cpu")
SMALL = HECycleGAN(image_size=32, width=4, residual_blocks=1, epochs=4, pool_size=3)
EVERYTHING = dataclasses.replace(SMALL, **OPTIONS, batch_size=2, identity_rounds=3)
PIX2PIX = Pix2Pix(image_size=(64, 72), width=2, epochs=4)  # The least that has dropout.


class Noise(nn.Module):
    """Draws from every global generator."""

    def forward(self, features):
        return features + self.training * (random.random() + np.random.rand()) * features.tanh()


@dataclasses.dataclass(frozen=True, kw_only=True)
class OwnLayers(HECycleGAN):
    """As a user would extend it."""

    host_noise: bool = True

    def generator(self):
        generator, channels = super().generator(), 4 * self.width
        frozen = nn.Conv2d(channels, channels, 1).requires_grad_(False)
        nn.init.dirac_(frozen.weight)
        normed = nn.utils.parametrizations.spectral_norm(nn.Conv2d(channels, channels, 1))
        own = [frozen, nn.BatchNorm2d(channels), nn.ReLU(inplace=True), nn.Dropout(0.3), normed]
        own += [Noise()] * self.host_noise
        generator.blocks = nn.Sequential(*generator.blocks, *own, ResidualBlock(channels))
        return generator


OWN_LAYERS = OwnLayers(
    image_size=32, width=4, residual_blocks=1, epochs=4, pool_size=3, average_epochs=1
)


def new_trainer(config, count=5, **options):
    pixels = noise(config, count)
    perceptual = config.uses_perceptual_features and PerceptualFeatures(
        pretrained.weights_file(pretrained.RESNET18), CPU
    )
    if config.uses_recognisers:
        recognisers = untuned_recognisers(config.image_size, CPU, pretrained.weights_file)
        options["recogniser"] = recognisers.photo
    return Trainer(config, *pixels, CPU, perceptual or None, **options)


def saved(trainer, folder):
    path = folder / "checkpoint.safetensors"
    path.write_bytes(trainer.snapshot()())
    return path


@pytest.mark.parametrize(
    "config",
    [
        SMALL,
        dataclasses.replace(EVERYTHING, image_size=(40, 32), mswed_depth=None),
        PIX2PIX,
        OWN_LAYERS,
    ],
)
def test_two_and_two_epochs_equal_four_exactly(config, tmp_path):
    unbroken, first, second = (new_trainer(config) for _ in range(3))
    expected = [unbroken.train_epoch() for _ in range(4)]
    losses = [first.train_epoch(), first.train_epoch()]
    second.restore(saved(first, tmp_path))
    losses += [second.train_epoch(), second.train_epoch()]
    assert losses == expected
    torch.testing.assert_close(second.step.state(), unbroken.step.state(), rtol=0, atol=0)


def test_the_paper_size_takes_a_step_and_resumes(tmp_path):
    first = new_trainer(HECycleGAN(), count=1)
    before = first.step.generator_optimizer.weights.clone()
    assert first.train_epoch()["cycle"] > 0
    assert not torch.equal(before, first.step.generator_optimizer.weights)
    second = new_trainer(HECycleGAN(), count=1)
    second.restore(path := saved(first, tmp_path))
    path.unlink()
    assert second.epoch == 1
    assert all(
        map(torch.equal, second.step.state().values(), first.step.state().values(), strict=True)
    )


def test_a_snapshot_is_untouched_by_later_training():
    trainer = new_trainer(SMALL)
    encode = trainer.snapshot()
    before = encode()
    trainer.train_epoch()
    assert encode() == before != trainer.snapshot()()


def test_foreign_damaged_and_newer_checkpoints_are_refused(tmp_path):
    path = saved(new_trainer(SMALL), tmp_path)
    with pytest.raises(InputError, match="another configuration"):
        new_trainer(dataclasses.replace(SMALL, alpha=1)).restore(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        new_trainer(SMALL).restore(path)
    safetensors.numpy.save_file({}, path, {"hpo": json.dumps({"kind": "checkpoint", "format": 99})})
    with pytest.raises(InputError, match="format 99"):
        new_trainer(SMALL).restore(path)


def test_averaged_weights_are_the_weighted_mean_of_past_weights():
    trainer, history = new_trainer(dataclasses.replace(SMALL, average_epochs=2), count=1), []
    for _ in range(3):
        trainer.train_epoch()
        history.append(next(trainer.step.generators.parameters()).detach().clone())
    expected = (history[0] + 2 * history[1] + 4 * history[2]) / 7
    torch.testing.assert_close(next(trainer.generators().parameters()), expected)


def test_stored_weights_translate_alike_at_any_size(tmp_path):
    trainer = new_trainer(dataclasses.replace(SMALL, average_epochs=1))
    trainer.train_epoch()
    (tmp_path / "w").write_bytes(encode_weights(trainer.generators(), trainer.config, 1))
    generators, config = read_generators(tmp_path / "w", CPU)
    image = np.random.default_rng(0).integers(256, size=(1, 253, 201, 3), dtype=np.uint8)
    translated = translate_pixels(generators.sketch_to_photo, image)
    assert translated.shape == image.shape
    assert config == trainer.config
    assert np.array_equal(translated, translate_pixels(trainer.generators().sketch_to_photo, image))


def test_losses_that_are_not_finite_end_the_training():
    with pytest.raises(Diverged, match="epoch 1"):
        new_trainer(dataclasses.replace(SMALL, alpha=1e39)).train_epoch()


def test_the_rate_is_constant_for_100_of_500_epochs_and_then_falls_linearly():
    factors = np.array([HECycleGAN().rate_factor(epoch) for epoch in range(1, 502)])
    assert (factors[:100] == 1).all()
    np.testing.assert_allclose(np.diff(factors[99:]), -1 / 401)
    assert factors[-1] == 0


def test_an_epoch_shows_every_image_and_aligns_pairs_only_for_paired_losses():
    draws = np.random.default_rng(0)
    unpaired = draw_images(SMALL, (40, 25), draws)["images"][..., 0]
    assert [set(column.tolist()) for column in unpaired.T] == [set(range(40)), set(range(25))]
    assert not np.array_equal(*draw_images(SMALL, (40, 40), draws)["images"].swapaxes(0, 1))
    paired = draw_images(EVERYTHING, (40, 40), draws)
    assert np.array_equal(*paired["images"].swapaxes(0, 1))
    assert np.array_equal(*paired["mirrored"].swapaxes(0, 1))
    assert 0 < paired["mirrored"].sum() < 80


def test_the_pool_fills_and_then_returns_an_old_fake_half_the_time():
    slots, swaps = map(torch.from_numpy, draw_slots(50, (600, 2, 1), 1, np.random.default_rng(0)))
    pool = ImagePool(50, 1)
    shown = [
        int(pool(torch.full((1, 3, 1, 1), step + 1.0), slots[step, 0], swaps[step, 0]).max())
        for step in range(600)
    ]
    assert shown[:50] == list(range(1, 51))
    old = [fake for step, fake in enumerate(shown, 1) if fake != step]
    assert 230 < len(old) < 320
    assert len(set(old)) == len(old)
    assert min(old) > 0


def test_augmentation_is_neutral_at_its_middle_and_shifts_whole_pixels():
    images = torch.rand(1, 3, 32, 32)
    torch.testing.assert_close(augment(images, torch.full((1, 5), 0.5)), images)
    shifted = augment(images, torch.tensor([[0.5, 0.5, 0.5, 0.75, 0.5]]))
    torch.testing.assert_close(shifted[..., :-2], images[..., 2:])


def test_a_move_shifts_by_its_reach_and_spares_half_of_the_images():
    images = torch.rand(2, 3, 32, 40) * 2 - 1
    shifted = moved(images, torch.tensor([[0.0, 0.5, 1, 0.5], [0.5, 0, 0, 0]]), reach=0.1)
    torch.testing.assert_close(shifted[0, ..., :-2], images[0, ..., 2:], atol=1e-4, rtol=0)
    assert shifted[1].equal(images[1])


def test_restyling_changes_its_share_of_the_sketches_and_keeps_strokes_darker_than_paper():
    sketches = torch.ones(200, 3, 32, 32)
    sketches[..., 14:18] = -0.6
    draws = torch.rand(200, RESTYLE_DRAWS, generator=torch.Generator().manual_seed(0))
    changed = restyled(sketches, draws, share=0.25)
    assert (changed != sketches).flatten(1).any(1).equal(draws[:, 0] < 0.25)
    assert (changed[..., 15:17].mean((1, 2, 3)) < changed[..., :8].mean((1, 2, 3)) - 0.3).all()


def test_a_restyled_sketch_is_only_an_input_and_never_a_target():
    step = new_trainer(dataclasses.replace(SMALL, restyle=1)).step
    sketches, photos = step.batch(drawn := step.drawn())
    (of_sketches, of_photos), _ = step.generator_terms(sketches, photos, drawn)
    assert of_sketches.real.equal(sketches)
    assert not of_photos.fake.allclose(step.generators.sketch_to_photo(sketches), atol=1e-3)


def test_the_cycle_is_left_out_where_no_loss_reads_it_and_nothing_else_changes(monkeypatch):
    config = dataclasses.replace(SMALL, alpha=0, beta=0, perceptual_weight=1, projected_weight=1)

    def trained():
        step, images = new_trainer(config, count=1).step, []
        for generator in step.generators.values():
            generator.register_forward_hook(lambda _, __, output: images.append(len(output)))
        step()
        return sum(images), step.generator_optimizer.gradient, step.loss_sums

    short = trained()
    monkeypatch.setattr("model.he_cyclegan.losses.TERMS_WITHOUT_A_CYCLE", frozenset())
    whole = trained()
    assert (short[0], whole[0]) == (2, 4)
    torch.testing.assert_close(short[1:], whole[1:], atol=1e-3, rtol=1e-3)


def test_the_projected_discriminator_learns_to_tell_fakes_without_pairs():
    config = dataclasses.replace(SMALL, projected_weight=1, generator_lr=1e-9, epochs=100)
    trainer = new_trainer(dataclasses.replace(config, discriminator_lr=2e-3))
    for _ in range(5):
        trainer.train_epoch()
    trainer.begin_epoch()
    step, drawn = trainer.step, trainer.step.drawn()
    (_, photos), _ = step.generator_terms(*step.batch(drawn), drawn)
    real, fake = map(
        step.discriminators.photo.projected, (photos.real_features, photos.fake_features)
    )
    assert not config.paired_losses
    assert all(r.mean() > f.mean() + 0.2 for r, f in zip(real, fake, strict=True))


@given(st.integers(4, 40), st.integers(4, 40))
def test_the_deepest_mswed_runs_at_every_size(eighths_across, eighths_down):
    width, height = 8 * eighths_across, 8 * eighths_down
    edge = MSWED(2, deepest_mswed((width, height)))
    assert edge(torch.rand(2, 3, height, width)).shape == (2, 1)


def test_an_impossible_depth_names_the_limit():
    assert HECycleGAN().mswed_depth == 6
    with pytest.raises(InputError, match=r"needs images of 256 px.*allows 0 to 4"):
        HECycleGAN(image_size=64, mswed_depth=6)


@pytest.mark.parametrize(
    "config",
    [dataclasses.replace(EVERYTHING, hffe_concatenates=True, mswed_depth=2), PIX2PIX],
)
def test_cuhks_own_shape_trains_with_every_option(config):
    config = dataclasses.replace(config, image_size=(200, 256), batch_size=1)
    trainer = new_trainer(config, count=1)
    losses = trainer.train_epoch()
    assert all(losses[name] > 0 for name in config.loss_weights())
    sketches = trainer.step.pixels[0].numpy()
    photos = translate_pixels(trainer.generators()["sketch_to_photo"], sketches)
    assert photos.shape == (1, 256, 200, 3)


def test_a_users_buffers_are_trained_and_scored_and_frozen_layers_stay(tmp_path):
    trainer = new_trainer(OWN_LAYERS, count=2)
    before = random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()
    trainer.train_epoch()
    np.testing.assert_equal(
        (random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()), before
    )
    restored = new_trainer(OWN_LAYERS, count=2)
    restored.restore(saved(trainer, tmp_path))
    scored = restored.generators()["sketch_to_photo"]
    frozen, norm = scored.blocks[1:3]
    assert frozen.weight.flatten(1).equal(torch.eye(16))
    assert norm.num_batches_tracked == 6 and norm.running_mean.any()
    images = torch.rand(2, 3, 32, 32)
    assert scored(images).equal(trainer.generators()["sketch_to_photo"](images))


def test_a_users_batch_norm_sees_each_pass_alone():
    step = new_trainer(OWN_LAYERS).step
    step.discriminators.photo.patch.insert(1, nn.BatchNorm2d(4))
    lengths = []
    for norm in step.generators.sketch_to_photo.blocks[2], step.discriminators.photo.patch[1]:
        norm.register_forward_pre_hook(lambda _, given: lengths.append(len(given[0])))
    step()
    assert lengths == [1] * 6


def test_a_checkpoint_of_networks_whose_code_has_changed_is_refused_whole(tmp_path, monkeypatch):
    path = saved(new_trainer(OWN_LAYERS), tmp_path)
    monkeypatch.delattr(OwnLayers, "generator")
    with pytest.raises(InputError, match="does not fit the networks"):
        new_trainer(OWN_LAYERS).restore(path)


@pytest.mark.parametrize("config", [OWN_LAYERS, PIX2PIX])
def test_training_starts_from_stored_weights_and_moves_them(config, tmp_path):
    source = new_trainer(config, count=1)
    source.train_epoch()
    (tmp_path / "w").write_bytes(encode_weights(source.generators(), config, 1))
    trainer = new_trainer(dataclasses.replace(config, seed=1), count=1)
    trainer.start_from(tmp_path / "w")
    expected = source.generators().state_dict()
    torch.testing.assert_close(trainer.generators().state_dict(), expected, rtol=0, atol=0)
    trainer.train_epoch()
    name, weight = next(trainer.generators().named_parameters())
    assert 0 < (weight - expected[name]).abs().max() <= 1.01 * config.generator_lr
