import dataclasses
import itertools

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
import torchvision

from model import pretrained
from model.data.demo import draw_face
from model.data.images import resized
from model.data.pairing import number_people
from model.errors import InputError
from model.inference.weights_file import encode_weights, read_recognisers
from model.pixels import to_signed
from model.recognition.fine_tuning import fine_tune, triplet_loss
from model.recognition.matching import Lineup, match_curve, rank_scores
from model.recognition.recogniser import Recogniser, untuned_recognisers, weights_name
from model.recognition.settings import RecogniserSettings
from model.training.trainer import Trainer
from tests.model.test_training import CPU, SMALL, new_trainer

AWARE = dataclasses.replace(SMALL, identity_weight=10, identity_rounds=1, recogniser_steps=3)
SKETCHES, PHOTOS = (
    np.stack([resized(draw_face(number, as_sketch), 32) for number in range(8)])
    for as_sketch in (True, False)
)


@pytest.fixture
def untuned():
    return untuned_recognisers(32, CPU, pretrained.weights_file)


def test_the_triplet_loss_takes_the_four_hardest_negatives_among_other_people():
    vectors = F.normalize(torch.rand(10, 6, generator=torch.Generator().manual_seed(0)))
    people, hinges = [0, 1, 1, 2, 3] * 2, []
    for anchor in range(10):
        distances = [float((vectors[anchor] - other).square().sum()) for other in vectors]
        negatives = sorted(d for d, p in zip(distances, people, strict=True) if p != people[anchor])
        hinges += [max(0, distances[(anchor + 5) % 10] - d + 0.1) for d in negatives[:4]]
    assert triplet_loss(vectors, torch.tensor(people[:5])) == pytest.approx(np.mean(hinges))
    assert triplet_loss(vectors[:4], torch.tensor([7, 7])) == 0


def test_fine_tuning_teaches_a_recogniser_its_training_pairs(untuned):
    def loss():
        return triplet_loss(
            untuned.photo.embed(np.concatenate([PHOTOS, SKETCHES])), torch.arange(8)
        )

    before = loss()
    pairs = torch.from_numpy(PHOTOS), torch.from_numpy(SKETCHES)
    fine_tune(untuned.photo, *pairs, torch.arange(8), np.random.default_rng(0), 30, 0.01, False)
    assert loss() < before / 2


def test_the_identity_loss_holds_each_translation_to_its_partner_in_its_own_recogniser(untuned):
    trainer = Trainer(AWARE, SKETCHES, PHOTOS, CPU, recogniser=untuned.photo)
    trainer.step.before_epoch(min(AWARE.round_epochs), trainer.generators)
    step, recognisers = trainer.step, trainer.recognisers
    drawn = {name: planned[0] for name, planned in step.plan.items()}
    pair = (to_signed(torch.from_numpy(pixels[:1])) for pixels in (SKETCHES, PHOTOS))
    (sketch, photo), terms = step.generator_terms(*pair, drawn)
    expected = sum(
        2 - 2 * F.cosine_similarity(recogniser(images.fake), recogniser(images.real))
        for recogniser, images in ((recognisers.sketch, sketch), (recognisers.photo, photo))
    )
    term = terms[step.term_names.index("identity_perception")]
    assert term.item() == pytest.approx(expected.item(), rel=1e-4)
    for generator in step.generators.children():
        (gradient,) = torch.autograd.grad(term, next(generator.parameters()), retain_graph=True)
        assert gradient.abs().sum() > 0


def test_rounds_tune_two_copies_and_leave_the_start_for_the_next_trial(untuned):
    before = untuned.photo.embed(PHOTOS)
    trainer = Trainer(AWARE, SKETCHES, PHOTOS, CPU, recogniser=untuned.photo)
    tuned = ["photo_triplet" in trainer.train_epoch() for _ in range(4)]
    assert tuned == [False, False, True, False]
    after = [recogniser.embed(PHOTOS) for recogniser in trainer.recognisers.children()]
    assert not any(itertools.starmap(torch.equal, itertools.combinations([before, *after], 2)))
    assert torch.equal(untuned.photo.embed(PHOTOS), before)
    assert dataclasses.replace(AWARE, epochs=9, identity_rounds=2).round_epochs == {3, 6}
    assert not dataclasses.replace(AWARE, identity_rounds=0).round_epochs


def test_stored_recognisers_embed_alike_without_the_hub(tmp_path):
    trainer = new_trainer(AWARE)
    trainer.step.before_epoch(min(AWARE.round_epochs), trainer.generators)
    (tmp_path / "w").write_bytes(
        encode_weights(trainer.generators(), AWARE, 1, trainer.recognisers)
    )
    stored = read_recognisers(tmp_path / "w", CPU, find_weights=None)
    for domain in 0, 1:
        assert torch.equal(stored[domain].embed(PHOTOS), trainer.recognisers[domain].embed(PHOTOS))


def test_the_curve_counts_any_shot_of_the_person_and_ties_against_the_sketch():
    people = number_people(["f-001-01.jpg", "7.png", "7.png", "F-001-02.jpg"])
    assert people.tolist() == [0, 1, 2, 0]
    same = people[:3, None] == people
    similarity = np.array([[0.1, 0.5, 0.2, 0.9], [0.8, 0.7, 0.1, 0.2], [0.3, 0.3, 0.3, 0.3]])
    curve = match_curve(similarity, same)
    assert curve == pytest.approx([1 / 3, 2 / 3, 2 / 3, 1])
    assert rank_scores({"fused": curve}) == {"rank1": curve[0], "rank5": 1, "rank10": 1}
    assert match_curve(np.full((3, 4), np.nan), same)[0] == 0


def test_each_way_of_matching_uses_its_own_generator(untuned):
    generators = new_trainer(SMALL).generators()
    generators.sketch_to_photo.forward = lambda images: images
    generators.photo_to_sketch.forward = lambda images: images.roll(1, 0)
    curves = Lineup(PHOTOS, PHOTOS, np.arange(8), untuned).curves(generators)
    assert (curves["photo"][0], curves["sketch"][0]) == (1, 0)


@pytest.mark.parametrize(
    ("name", "way"), [("sketch_to_photo", "photo"), ("photo_to_sketch", "sketch")]
)
def test_one_generator_gives_one_way_of_matching(untuned, name, way):
    generators, lineup = (
        new_trainer(SMALL).generators(),
        Lineup(SKETCHES, PHOTOS, np.arange(8), untuned),
    )
    curve = lineup.curves(generators)[way]
    assert lineup.curves(torch.nn.ModuleDict({name: generators[name]})) == {
        way: curve,
        "fused": curve,
    }


def test_vgg16_is_read_at_fc7_from_a_file_with_any_number_of_classes(tmp_path):
    with torch.device("meta"):
        faces = torchvision.models.vgg16(num_classes=2622)
    faces = faces.to_empty(device="cpu").eval().requires_grad_(False)
    for parameter in faces.parameters():
        parameter.normal_(0, (2 / parameter[0].numel()) ** 0.5 if parameter.ndim > 1 else 0.01)
    torch.save(faces.state_dict(), path := tmp_path / "faces.pth")
    settings = RecogniserSettings("vgg16", str(path), "last", 224, (0.5,) * 3, (0.5,) * 3)
    recogniser = Recogniser(settings, 256, path)
    path.unlink()
    faces.classifier = faces.classifier[:5]
    image = torch.rand(1, 3, 224, 224) * 2 - 1
    torch.testing.assert_close(recogniser(image), F.normalize(faces(image)))


def test_transformers_serve_too_and_mistakes_are_named():
    tiny = next(name for name in timm.list_pretrained("vit_tiny_patch16_224*"))
    assert Recogniser(RecogniserSettings(tiny), 32, None).embed(PHOTOS).shape == (8, 4 * 192)
    assert weights_name(RecogniserSettings("timm/resnet18.tv_in1k")) == pretrained.RESNET18
    assert weights_name(RecogniserSettings("vgg16")) not in (pretrained.VGG16, None)
    with pytest.raises(InputError, match=r"did you mean resnet18\.tv_in1k"):
        weights_name(RecogniserSettings("resnt18.tv_in1k"))
    with pytest.raises(InputError, match="stage 9"):
        Recogniser(RecogniserSettings(stage=9), 32, None)
    path = pretrained.weights_file(pretrained.RESNET18)
    with pytest.raises(InputError, match=r"cannot read resnet34.*lacks layer1\.2"):
        Recogniser(RecogniserSettings("resnet34", str(path)), 32, path)
