import shutil
import zipfile

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms

from model.data import archives, images
from model.data.dataset import encode_splits, read_splits
from model.data.loading import load_dataset
from model.data.pairing import pair_by_name
from model.data.source import DataSource
from model.errors import InputError


def load(path, **options):
    return load_dataset(DataSource(str(path), **options), 32)


def rearranged(faces, folder, names):
    sources = "train/sketches", "train/photos", "test/sketches", "test/photos"
    for source, name in zip(sources, names, strict=False):
        shutil.copytree(faces / source, folder / name)
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ("trainA", "trainB", "testA", "testB"),
        ("TRAIN/Sketches", "TRAIN/Photos", "Test/sketch", "Test/photo"),
        ("Training sketch", "Training photo", "Testing sketch", "Testing photo"),
        ("sketches/train", "photos/train", "sketches/test", "photos/test"),
        ("my set é/train/A", "my set é/train/B", "my set é/test/A", "my set é/test/B"),
        ("sketches", "photos", "test_sketches/more", "test_photos/more"),
    ],
)
def test_every_layout_and_its_zip_give_the_same_dataset(faces, tmp_path, names):
    folder = rearranged(faces, tmp_path / "set", names)
    for junk in "._a.jpg", ".DS_Store", "Thumbs.db", "desktop.ini", "__MACOSX/photos/a.jpg":
        (folder / names[0] / junk).parent.mkdir(parents=True, exist_ok=True)
        (folder / names[0] / junk).write_bytes(b"junk")
    archive = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    clean = load(faces)
    for dataset in load(folder), load(archive):
        assert dataset.fingerprint == clean.fingerprint
        assert np.array_equal(dataset.train.sketches, clean.train.sketches)


def test_folders_can_be_named_or_lettered_the_other_way_round(faces, tmp_path):
    expected = load(faces).fingerprint
    lettered = rearranged(faces, tmp_path / "ba", ("trainB", "trainA", "testB", "testA"))
    assert load(lettered, a_is="photo").fingerprint == expected
    folders = {"train": {"sketches": "1", "photos": "2"}, "test": {"sketches": "3", "photos": "4"}}
    assert load(rearranged(faces, tmp_path / "n", "1234"), folders=folders).fingerprint == expected


def test_two_folders_for_one_role_are_named(own_faces):
    shutil.copytree(own_faces / "train/photos", own_faces / "trainB")
    with pytest.raises(InputError, match=r"train/photos.*trainB"):
        load(own_faces)


def test_pairing_is_by_name(tmp_path):
    def pairs(sketches, photos):
        found = pair_by_name(
            *([tmp_path / name for name in names.split()] for names in (sketches, photos))
        )
        return {sketch.name: photo.name for sketch, photo in found}

    assert pairs("F2-005-01-sz1.jpg f1-005-01-sz1.jpg m-9.png", "f1-005-01.jpg f-005-01.JPG") == {
        "F2-005-01-sz1.jpg": "f-005-01.JPG",
        "f1-005-01-sz1.jpg": "f1-005-01.jpg",
    }
    assert pairs("1_A.jpg 10_A.jpg", "10_B.jpg 2_B.jpg") == {"10_A.jpg": "10_B.jpg"}
    assert pairs("1_a.png 1_b.png", "1_b.png 1_a.png") == {
        "1_a.png": "1_a.png",
        "1_b.png": "1_b.png",
    }
    assert pairs("Ze\u0301_sketch.png sketch7.png", "z\u00e9.jpg photo_7.jpg").keys() == {
        "Ze\u0301_sketch.png",
        "sketch7.png",
    }
    with pytest.raises(InputError, match=r"a\.jpg and .*a\.png"):
        pairs("a.jpg a.png", "a.png")


def test_the_cuhk_download_pairs_completely(cuhk):
    dataset = load(cuhk)
    assert [split.pair_count for split in dataset.splits.values()] == [68, 20, 100]
    assert all(split.fully_paired for split in dataset.splits.values())
    recounted = load(cuhk, train_count=100)
    assert [split.pair_count for split in recounted.splits.values()] == [77, 23, 88]


def test_validation_is_carved_by_person_from_a_seed(own_faces):
    for domain in "sketches", "photos":
        for index, path in enumerate(sorted((own_faces / "train" / domain).iterdir())):
            Image.open(path).rotate(5).save(path.with_name(f"m-{index:03}-02.png"))
            path.rename(path.with_name(f"m-{index:03}-01.png"))
    held_out = set()
    for seed in range(4):
        dataset = load(own_faces, split_seed=seed)
        train, validation = (
            {name[:5] for name in s.photo_names} for s in (dataset.train, dataset.validation)
        )
        assert (len(train), len(validation), train & validation) == (4, 2, set())
        held_out.add(frozenset(validation))
    assert len(held_out) > 1


def test_a_validation_folder_is_used_as_it_is(own_faces):
    (own_faces / "test").rename(own_faces / "val")
    assert [len(split.sketches) for split in load(own_faces).splits.values()] == [6, 3, 0]


def test_unpaired_sets_load_and_survive_the_trip_to_workers(own_faces, tmp_path):
    for path in (own_faces / "train/photos").iterdir():
        path.rename(path.with_name(f"other-{path.name}"))
    train = load(own_faces).train
    (tmp_path / "images").write_bytes(encode_splits(train=train))
    copy = read_splits(tmp_path / "images")["train"]
    assert (len(copy.sketches), len(copy.photos), copy.pair_count) == (4, 6, 0)
    assert np.array_equal(copy.photos, train.photos)


def test_one_picture_in_two_splits_is_refused_whatever_its_format(own_faces):
    Image.open(own_faces / "train/photos/synthetic-000.png").save(own_faces / "test/photos/x.bmp")
    with pytest.raises(InputError, match=r"x\.bmp.*synthetic-000\.png.*same picture"):
        load(own_faces)


@pytest.mark.parametrize("name", ["synthetic-001.png", "empty.jpg", "phone.HEIC"])
def test_a_damaged_image_is_named_also_inside_a_zip(own_faces, name):
    path = own_faces / "train/sketches" / name
    path.write_bytes(path.read_bytes()[:900] if path.exists() else b"")
    archive = shutil.make_archive(own_faces, "zip", own_faces)
    with pytest.raises(InputError, match=f"faces.zip/train/sketches/{name}"):
        load(archive)


GREY = np.tile(np.arange(0, 240, 10, dtype=np.uint8), (17, 1))


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif)


def black_ink_on_nothing(path):
    Image.fromarray(np.dstack([0 * GREY] * 3 + [255 - GREY])).save(path)


def from_an_iphone(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    heif = pillow_heif.from_pillow(Image.fromarray(np.rot90(GREY)))
    heif.save(path, quality=-1, exif=exif.tobytes())


FORMS = {
    "IMG_0001.HEIC": from_an_iphone,
    "renamed HEIC.jpg": from_an_iphone,
    "grey.png": lambda path: Image.fromarray(GREY).save(path),
    "palette.gif": lambda path: Image.fromarray(GREY).convert("P").save(path),
    "16-bit.png": lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path),
    "16-bit.tif": lambda path: Image.fromarray(GREY.astype(">u2") * np.uint16(257)).save(path),
    "16-bit.pgm": lambda path: Image.fromarray(GREY.astype(np.uint16) * 257).save(path),
    "float.tif": lambda path: Image.fromarray(GREY / np.float32(255)).save(path),
    "cmyk.tif": lambda path: Image.fromarray(GREY).convert("CMYK").save(path),
    "grey-alpha.png": lambda path: Image.fromarray(np.dstack([0 * GREY, 255 - GREY])).save(path),
    "broken-profile.png": lambda path: Image.fromarray(GREY).save(path, icc_profile=b"nonsense"),
    "misnamed.jpg": lambda path: Image.fromarray(GREY).save(path, "PNG"),
    "alpha.png": black_ink_on_nothing,
    "turned.png": turned,
    "turned.tif": turned,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_an_image_reads_as_it_looks(name, tmp_path):
    FORMS[name](tmp_path / name)
    np.testing.assert_allclose(images.open_image(tmp_path / name), np.dstack([GREY] * 3), atol=1)


def test_a_colour_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    renamed = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    Image.new("RGB", (4, 4), (255, 0, 0)).save(tmp_path / "a.png", icc_profile=renamed)
    np.testing.assert_allclose(
        images.open_image(tmp_path / "a.png").getpixel((0, 0)), (0, 0, 255), atol=2
    )


def test_limits_are_refused_before_decoding(tmp_path, monkeypatch):
    Image.new("1", (13_000, 13_000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="150,000,000 pixels"):
        images.open_image(tmp_path / "huge.png")
    monkeypatch.setattr(archives, "MAX_ARCHIVE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("photos/a.png", bytes(1001))
    with pytest.raises(InputError, match="the limits"):
        load(tmp_path / "big.zip")
