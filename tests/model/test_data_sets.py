"""Data sets as they are distributed."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from model.data import archives
from model.data.dataset import encode_splits, people_numbers, read_splits
from model.data.demo import draw_face
from model.data.inventory import data_files
from model.data.loading import load_dataset
from model.data.pairing import pair_by_name, same_people
from model.data.source import DataSource
from model.errors import InputError
from tests.model.data_files import load, picture, save, shown, true_pairs, write

IRREGULAR = 3, 5, 12, 20, 31, 35, 50, 59


@pytest.mark.parametrize(
    ("sketch", "photo"),
    [
        ("Mp-{:03}-1-sz1.jpg", "m-{:03}-1.bmp"),
        ("Wp-{:03}-1-sz1.jpg", "W-{:03}-01.bmp"),
        ("{:05}.jpg", "{:05}fb010_930831.tif"),
        ("{:05}.jpg", "{:05}_930831_fa.ppm"),
        ("{:03}_1_1_f-sz1.jpg", "{:03}_1_1.ppm"),
        ("{:03}.jpg", "{:03}_2_1.ppm"),
        ("sketch{:04}.png", "image{:04}.jpg"),
        ("s{}.png", "P{:03}.jpg"),
        ("p{}_charcoal.png", "p{}-studio.jpg"),
        ("{}.png", "{:06}.jpg"),
    ],
)
def test_names_pair_by_the_part_that_varies(tmp_path, sketch, photo):
    write(tmp_path, f"cropped_sketch/{sketch}", f"photo/{photo}", range(1, 13))
    assert true_pairs(load(tmp_path)) == [9, 3, 0]
    assert true_pairs(load(tmp_path, train_count=8)) == [6, 2, 4]


@pytest.mark.parametrize(
    ("sketch", "photo"),
    [
        ("scan{:04}.png", "IMG_{:04}.jpg"),
        ("sketch_{}.png", "celeba_{}.jpg"),
        ("f-{:03}-01-sz1.jpg", "m-{:03}-01.jpg"),
        ("Mp-{:03}-1-sz1.jpg", "w-{:03}-1.bmp"),
        ("f1-{:03}-01-sz1.jpg", "f-{:03}-01.jpg"),
        ("{}.png", "{}0.jpg"),
    ],
)
def test_names_that_only_count_alike_do_not_pair_and_cannot_be_drawn(tmp_path, sketch, photo):
    write(tmp_path, f"sketches/{sketch}", None)
    write(tmp_path, None, f"photos/{photo}", first_person=100)
    assert true_pairs(load(tmp_path)) == [0, 0, 0]
    with pytest.raises(InputError, match=r"train_count.*data\.paired to false"):
        load(tmp_path, train_count=12)
    assert load(tmp_path, train_count=15, paired=False).train.pair_count == 0


@pytest.mark.parametrize(
    ("sketch", "sketched", "photo", "shot", "pairs"),
    [
        ("u{}", [*range(8), 77], "v{}", [*range(8), 77], 0),
        ("u{}_1", range(8), "v{}_1", range(8), 0),
        ("{}", range(8), "{:06}", range(30), 0),
        ("scan{}", IRREGULAR, "IMG_{}", range(60), 0),
        ("u{}", IRREGULAR, "v{}", IRREGULAR, 8),
        ("sketch{}", IRREGULAR, "image{}", range(60), 8),
    ],
)
def test_numbers_alone_pair_only_with_further_signs(sketch, sketched, photo, shot, pairs):
    sides = (
        [Path(f"{name.format(number)}.png") for number in numbers]
        for name, numbers in ((sketch, sketched), (photo, shot))
    )
    assert len(pair_by_name(*sides)) == pairs


def test_ar_and_cuhk_in_one_folder_keep_their_people_apart(tmp_path):
    write(tmp_path, "sketches/M2-{:03}-01-sz1.jpg", "photos/m-{:03}-01.jpg")
    for letter, first in ("m", 20), ("w", 40):
        names = f"sketches/{letter.upper()}p-{{:03}}-1-sz1.jpg", f"photos/{letter}-{{:03}}-1.bmp"
        write(tmp_path, *names, first_person=first)
        write(tmp_path, None, f"photos/{letter}-{{:03}}-14.bmp", first_person=first, shot=1)
    dataset = load(tmp_path, train_count=16)
    assert true_pairs(dataset) == [12, 4, 8]
    people, photos = people_numbers(dataset.test), np.array(shown(dataset.test.photos))
    assert np.array_equal(people[:, None] == people, photos[:, None] == photos)


def test_two_photos_for_one_sketch_are_named(tmp_path):
    write(tmp_path, "sketches/{:05}.jpg", "photos/{:05}fb010_930831.tif")
    write(tmp_path, None, "photos/{:05}fa010_930831.tif", [3], shot=1)
    with pytest.raises(InputError, match=r"00003fa010.*00003fb010.*data\.pairs"):
        load(tmp_path)


@pytest.fixture
def fs2k(tmp_path):
    lists = {"train": [], "test": []}
    for part in 1, 2, 3:
        names = f"sketch/sketch{part}/sketch{{:04}}.png", f"photo/photo{part}/image{{:04}}.jpg"
        write(tmp_path / "FS2K", *names, range(1, 6), first_person=10 * part)
        for number in range(1, 6):
            entry = {"image_name": f"photo{part}/image{number:04}", "style": part}
            lists["test" if number == part else "train"].append(entry)
    for split, entries in lists.items():
        (tmp_path / f"FS2K/anno_{split}.json").write_text(json.dumps(entries))
    return tmp_path / "FS2K"


def test_fs2k_has_the_split_of_its_annotations_wherever_it_is_sent(fs2k, tmp_path):
    dataset = load(fs2k)
    assert true_pairs(dataset) == [9, 3, 3]
    assert shown(dataset.test.photos) == [11, 22, 33]
    assert dataset.test.pairs[0] == ("sketch/sketch1/sketch0001.png", "photo/photo1/image0001.jpg")
    assert ("test list", "anno_test.json") in dataset.roles
    (fs2k / "README.pdf").write_text("no data")
    assert {p.name for p in data_files(fs2k) if p.parent == fs2k} == {
        "anno_train.json",
        "anno_test.json",
    }
    archive = shutil.make_archive(tmp_path / "packed", "gztar", tmp_path, "FS2K")
    assert load(archive).fingerprint == dataset.fingerprint


def test_a_list_of_pairs_keeps_the_annotated_split(fs2k, tmp_path):
    rows = [f"sketch{p}/sketch000{n},photo{p}/image000{n}" for p in (1, 2) for n in range(1, 6)]
    (tmp_path / "list.csv").write_text("\n".join(["sketch,photo", *rows]))
    assert true_pairs(load(fs2k, pairs=str(tmp_path / "list.csv"))) == [6, 2, 2]


def test_a_missing_file_of_fs2k_pairs_with_none_of_another_subfolder(fs2k):
    (fs2k / "photo/photo1/image0004.jpg").unlink()
    (fs2k / "sketch/sketch2/sketch0004.png").unlink()
    dataset = load(fs2k)
    assert sum(true_pairs(dataset)) == 13
    assert ("not used", "1 image: 1 in sketch/sketch1") in dataset.roles


@pytest.mark.parametrize("content", ["[", '[{"name": "a"}]', '[{"image_name": "x"}]', "7"])
def test_a_wrong_annotation_file_is_named(fs2k, content):
    (fs2k / "anno_test.json").write_text(content)
    with pytest.raises(InputError, match=r"anno_test\.json"):
        load(fs2k)


def test_sets_side_by_side_are_one_even_with_equal_names(tmp_path):
    for name, first in ("CUHK", 0), ("AR", 20), ("XM2VTS", 40):
        write(tmp_path / "CUFS" / name, "sketches/{}.png", "photos/{}.jpg", first_person=first)
    dataset = load(tmp_path, train_count=16)
    assert true_pairs(dataset) == [12, 4, 8]
    assert len({*dataset.train.photo_names, *dataset.test.photo_names}) == 20
    assert ("AR photos", "CUFS/AR/photos") in dataset.roles
    shutil.rmtree(tmp_path / "CUFS/AR/photos")
    with pytest.raises(InputError, match="AR has only sketches"):
        load(tmp_path)


@pytest.mark.parametrize("names", [("train", "holdout"), ("original", "cropped"), (".", "more")])
def test_other_versions_and_splits_are_not_taken_for_further_sets(tmp_path, names):
    for shot, name in enumerate(names):
        write(tmp_path / name, "sketches/{}.png", "photos/{}.jpg", shot=shot)
    with pytest.raises(InputError, match=r"both .* look like the train"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("names", "pairs"),
    [
        (("train", "dev", "eval"), [9, 8, 7]),
        (("train", "eval", "test"), [9, 8, 7]),
        (("train", "eval"), [7, 2, 8]),
        (("development", "evaluation"), [7, 2, 8]),
    ],
)
def test_dev_and_eval_are_splits_and_numbering_may_restart(tmp_path, names, pairs):
    for index, name in enumerate(names):
        write(tmp_path / name, "sketches/{}.png", "photos/{}.jpg", range(9 - index), 20 * index)
    assert true_pairs(load(tmp_path)) == pairs
    assert sum(true_pairs(load(tmp_path, train_count=10))) == sum(pairs)


def test_side_by_side_images_are_cut_in_two(tmp_path):
    apart = tmp_path / "apart"
    for split, people in ("train", range(8)), ("test", range(8, 11)):
        write(apart / split, "sketches/{}.png", "photos/{}.png", people)
        for person in people:
            halves = [picture(person, True), picture(person, False)]
            for order, step in ("AB", 1), ("BA", -1):
                both = Image.fromarray(np.hstack(halves[::step]))
                save(both, tmp_path / order / split / f"{person}.jpg")
    assert true_pairs(load(tmp_path / "AB")) == [6, 2, 3]
    for dataset in load(tmp_path / "AB"), load(tmp_path / "BA", a_is="photo"):
        assert dataset.fingerprint == load(apart).fingerprint
    with pytest.raises(InputError, match=r"the left of .* in colour.*a_is"):
        load(tmp_path / "BA")


@pytest.mark.parametrize("size", [(64, 80), (96, 64)])
def test_plain_photos_are_not_cut_in_two(tmp_path, size):
    for number in range(8):
        save(draw_face(number, False).resize(size), tmp_path / f"train/{number}.png")
    with pytest.raises(InputError, match="side by side"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("f-001-01", "f-001-02"),
        ("m-001-1", "m-001-14"),
        ("000_1_1", "000_3_2"),
        ("00001fa010_930831", "00001fb010_940128"),
        ("Ada Lovelace", "ada lovelace"),
        ("x0", "x0"),
    ],
)
def test_one_person_on_both_sides_is_refused_by_name(tmp_path, train, test):
    for split, name, people in ("train", train, range(8)), ("test", test, range(10, 14)):
        write(tmp_path / split, "sketches/x{}.png", "photos/x{}.png", people)
        write(tmp_path / split, f"sketches/{name}.png", f"photos/{name}.png", [50], shot=len(split))
    with pytest.raises(InputError, match=f"{test}.png .test. and .*{train}.png .train.*person"):
        load(tmp_path)
    assert sum(true_pairs(load(tmp_path, train_count=8))) >= 13


@pytest.mark.parametrize(
    "name",
    ["{}/{{}}/{}.png", "{{}}/{}/{}.png", "foo/bar/{}/p{{}}_{}.png", "{}/{{:03}}_{}_1.png"],
)
def test_the_shots_of_a_person_stay_together(tmp_path, name):
    for shot in 1, 2, 3:
        names = (name.format(domain, shot) for domain in ("sketches", "photos"))
        write(tmp_path / "set", *names, range(12), shot=shot)
    dataset = load(tmp_path / "set", train_count=8)
    assert true_pairs(dataset) == [18, 6, 12]
    (tmp_path / "images").write_bytes(encode_splits(test=dataset.test))
    stored = read_splits(tmp_path / "images")["test"]
    assert len(set(people_numbers(stored))) == 4
    assert stored.photo_sizes == [(16, 16)] * 12


def test_a_gallery_is_matched_by_the_same_rules(tmp_path):
    def same(sketches, photos):
        paths = ([tmp_path / name for name in names.split()] for names in (sketches, photos))
        return same_people(*paths).astype(int).tolist()

    assert same("Mp-002-1-sz1.jpg", "w-002-1.bmp m-002-14.bmp m-002-1.bmp") == [[0, 1, 1]]
    feret = "00001fa010_930831.tif 00001fb010_930831.tif 00002fa010_930831.tif"
    assert same("00002.jpg 00001.jpg", feret) == [[0, 0, 1], [1, 1, 0]]
    assert same("sketch1/1.png sketch2/1.png", "photo2/1.jpg photo1/1.jpg") == [[0, 1], [1, 0]]


def test_swapped_folders_are_refused_but_yellowed_paper_is_not(own_faces):
    def tint(domain, change):
        for path in own_faces.glob(f"*/{domain}/*"):
            change(Image.open(path).convert("L")).save(path)

    swapped = {"train": {"sketches": "train/photos", "photos": "train/sketches"}}
    with pytest.raises(InputError, match=r"train/photos/.* are in colour"):
        load(own_faces, folders=swapped)
    assert load(own_faces, folders=swapped, colour_sketches=True).train.pair_count == 4
    tint("photos", lambda grey: grey)
    tint("sketches", lambda grey: ImageOps.colorize(grey, "#302820", "#f0e4c8"))
    assert load(own_faces).train.pair_count == 4


def test_photo_to_sketch_holds_out_photos_at_any_proportions(tmp_path):
    write(tmp_path, "sketches/{}.png", "photos/other{}x.png")
    dataset = load_dataset(DataSource(str(tmp_path), paired=False), (16, 24), inputs="photos")
    assert dataset.validation.photos.shape == (2, 24, 16, 3)
    assert dataset.reference_sketches.shape == (8, 24, 16, 3)


def test_a_tar_file_is_unpacked_within_its_folder_and_the_limits(faces, tmp_path, monkeypatch):
    with tarfile.open(tmp_path / "out.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../escaped.png"), io.BytesIO())
    with pytest.raises(InputError, match="leads out"):
        load(tmp_path / "out.tar")
    packed = tmp_path / "set.tar.gz"
    shutil.make_archive(tmp_path / "set", "gztar", faces)
    with monkeypatch.context() as limits, pytest.raises(InputError, match="the limits"):
        limits.setattr(archives, "MAX_ARCHIVE_BYTES", 1000)
        load(packed)
    packed.write_bytes(packed.read_bytes()[:50_000])
    with pytest.raises(InputError, match=r"set\.tar\.gz is no readable"):
        load(packed)


def test_folders_of_unknown_names_are_not_guessed_at(tmp_path):
    with pytest.raises(InputError, match=r"found no sketches .* data\.folders"):
        load(write(tmp_path, "drawn/{}.png", "shot/{}.png"))
