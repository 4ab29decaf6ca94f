import numpy as np
import pytest
from PIL import Image, ImageDraw

from model.data.alignment import aligned
from model.data.demo import draw_face
from model.data.loading import load_dataset
from model.data.source import DataSource
from model.errors import InputError
from tests.support import hpo

pytest.importorskip("yuface", reason="the extra `align` needs Python 3.11")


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
    for path in sorted((cuhk / "Testing sketch").iterdir())[:20]:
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
