import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw

from model.data.alignment import aligned
from model.data.demo import draw_face
from model.data.loading import load_dataset
from model.data.source import DataSource
from model.data.stored_split import change_in_pictures
from model.errors import InputError
from tests.support import hpo

pytest.importorskip("lz4", reason="needs the extra `align`")


def on_a_desk(*faces, scale=3, degrees=20):
    desk = Image.new("RGB", (1400, 1100), "white")
    for index, face in enumerate(faces):
        desk.paste(face.resize((face.width * scale, face.height * scale)), (200 + 600 * index, 250))
    return desk.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white")


def marks(image):
    """Where the two green marks lie in a 200x250 frame."""
    pixels = np.array(image.resize((200, 250)), int)
    green = (pixels[..., 1] > 200) & (pixels[..., 0] < 80) & (pixels[..., 2] < 80)
    rows, columns = green.nonzero()
    return [(columns[side].mean(), rows[side].mean()) for side in (columns < 100, columns >= 100)]


def assert_placement_does_not_matter(face):
    pen = ImageDraw.Draw(face)
    for x in 0.35, 0.65:
        pen.circle((x * face.width, 0.3 * face.height), face.width / 60, "#00ff00")
    upright = marks(aligned(face, "it"))
    for scale, degrees in (1, -15), (3, 20):
        moved = marks(aligned(on_a_desk(face, scale=scale, degrees=degrees), "it"))
        np.testing.assert_allclose(moved, upright, atol=8)


def test_a_synthetic_face_lands_in_the_same_place_from_anywhere():
    assert_placement_does_not_matter(draw_face(1, as_sketch=False))


@pytest.mark.parametrize("domain", ["photo", "sketch"])
def test_a_real_face_lands_in_the_same_place_from_anywhere(cuhk, domain):
    assert_placement_does_not_matter(
        Image.open(min((cuhk / f"Training {domain}").iterdir())).convert("RGB")
    )


def test_parts_of_a_large_face_are_not_taken_for_faces(cuhk):
    for path in sorted((cuhk / "Testing sketch").iterdir())[:8]:
        scan = Image.open(path).convert("RGB").resize((1600, 2000))
        assert aligned(scan, path.name).width >= 1400


def test_a_fresh_process_aligns_in_threads(faces, tmp_path):
    assert hpo(tmp_path, "data", faces, "--align", "--json").finish().json()["held_out"]


def test_no_face_and_several_are_named(own_faces):
    with pytest.raises(InputError, match="both shows 2 faces"):
        aligned(on_a_desk(draw_face(0, False), draw_face(1, False), degrees=0), "both")
    assert len(load_dataset(DataSource(str(own_faces), align=True), 32).test.photos) == 3
    for number, colour in (1, "white"), (4, "grey"):
        Image.new("RGB", (300, 9), colour).save(
            own_faces / f"train/photos/synthetic-00{number}.png"
        )
    with pytest.raises(InputError, match=r"001\.png shows no face.*1 more.*004\.png"):
        load_dataset(DataSource(str(own_faces), align=True), 32)


def test_every_kind_of_synthetic_face_is_found_without_tensorflow():
    for number in 6, 10, 20:  # Dark or tinted ones, which need a second look.
        assert aligned(draw_face(number, as_sketch=False), "it").size == (200, 250)
    assert not {"mtcnn", "tensorflow"} & set(sys.modules)


@pytest.mark.parametrize("domain", ["photo", "sketch"])
def test_faces_of_cufs_stay_about_where_they_are(cuhk, domain):
    """Models trained on aligned faces by earlier releases know this frame."""
    faces = [Image.open(p).convert("RGB") for p in sorted(cuhk.glob(f"* {domain}/*"))[::16]]
    before, after = (
        np.mean([np.array(face.convert("L")) for face in side], 0)[80:200, 40:160].ravel()
        for side in (faces, [aligned(face, "it") for face in faces])
    )
    assert np.corrcoef(before, after)[0, 1] > 0.9


def test_faces_that_another_detector_cropped_are_known_again(own_faces):
    source = DataSource(str(own_faces), align=True)
    splits = load_dataset(source, 64).splits
    for face in (face for split in splits.values() for face in (*split.sketches, *split.photos)):
        face[:] = Image.fromarray(face).rotate(2).resize((64, 64), box=(3, 1, 62, 60))
    assert change_in_pictures(own_faces, source, splits) is None
    draw_face(40, as_sketch=True).save(own_faces / "test/sketches/synthetic-007.png")
    assert "synthetic-007.png has changed" in change_in_pictures(own_faces, source, splits)
