"""What comes from and goes to other people's tools: lists of pairs, layouts and results."""

import shutil

import pytest
from PIL import Image

from model.data.cyclegan_layout import write_layout
from model.data.dataset import people_numbers
from model.data.generated import generated_and_real, generated_for_split
from model.data.loading import load_test_files
from model.data.seen import already_seen, describe_seen, with_seen_of
from model.data.source import DataSource
from model.errors import InputError
from tests.model.data_files import load, picture, save, shown, true_pairs, write


@pytest.fixture
def crossed(tmp_path):
    """Sketch n shows the person of photo 21 - n, and people have two pairs each."""
    rows = ["sketch,photo,person,split"]
    for number in range(1, 21):
        person = (number + 1) // 2
        save(picture(person, True, number), tmp_path / f"set/drawn/{number}.png")
        save(picture(person, False, number), tmp_path / f"set/shot/{21 - number}.jpg")
        split = "test" if person > 8 else "train"
        rows.append(f"drawn/{number}.png,shot/{21 - number}.jpg,{person},{split}")
    (tmp_path / "list.csv").write_text("\n".join(rows))
    return tmp_path


def load_listed(folder, **options):
    return load(folder / "set", pairs=str(folder / "list.csv"), **options)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace(",1,", ",001.0,", 1),
        lambda text: "\ufeffMy pairs\r\n\r\n" + text.replace(",", ";").replace("\n", ";\r\n"),
        lambda text: text.replace("drawn/", "C:\\faces\\drawn\\").upper().replace(",", ", "),
        lambda text: text.replace("drawn/", "").replace("shot/", ""),
    ],
)
def test_a_list_gives_pairs_people_and_splits(crossed, saved):
    (crossed / "list.csv").write_text(saved((crossed / "list.csv").read_text()))
    dataset = load_listed(crossed)
    assert true_pairs(dataset) == [12, 4, 4]
    assert len(set(people_numbers(dataset.train))) == 6


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("drawn/99.png,shot/1.jpg,10,test", "line 22: there is no image drawn/99.png"),
        ("1,shot/1.jpg,10,test", "line 22: 1 could be"),
        ("drawn/1.png,,7,train", "line 22: 1.png shows 1 in line 2"),
        ("drawn/1.png,,1,later", "line 22: the split later"),
        ("drawn/1.png,,1,test", "same picture"),
    ],
)
def test_a_wrong_row_is_named(crossed, row, message):
    with (crossed / "list.csv").open("a") as file:
        file.write(f"\n{row}\n")
    with pytest.raises(InputError, match=message):
        load_listed(crossed)


def test_a_written_split_reads_back_the_same_and_replaces_only_itself(crossed):
    out = crossed / "out"
    for seed in 0, 1:
        dataset = load_listed(crossed, train_count=7, split_seed=seed)
        assert write_layout(dataset, out, force=False) == 40
        back = load(out)
        assert true_pairs(back) == [10, 4, 6]
        for name, split in dataset.splits.items():
            assert sorted(shown(back.splits[name].photos)) == sorted(shown(split.photos))
        assert len(set(people_numbers(back.test))) == 3
    names = [sorted(path.name for path in (out / f"test{letter}").iterdir()) for letter in "AB"]
    assert names[0] == names[1]
    _, rows = generated_for_split(out / "testB", dataset.test)
    firsts = [Image.open(rows[row]).getpixel((0, 0))[0] for row in range(6)]
    assert firsts == shown(dataset.test.photos)

    save(picture(99, False), foreign := out / "testB" / names[1][0])
    with pytest.raises(InputError, match="did not write it"):
        write_layout(dataset, out, force=False)
    assert Image.open(foreign).getpixel((0, 0))[0] == 99
    with pytest.raises(InputError, match="holds the data itself"):
        write_layout(dataset, crossed / "set", force=True)


ROLES = "real_A", "fake_B", "rec_A", "real_B", "fake_A", "rec_B"


@pytest.mark.parametrize("name", ["images/{{}}_{}.png", "{}/{{}}.png"])
def test_cyclegans_results_are_sorted_by_role(tmp_path, name):
    for role in ROLES:
        write(tmp_path, name.format(role), None, [7, 8, 10])
    generated, real, pairs = generated_and_real(tmp_path, tmp_path)
    expected = [
        tuple(tmp_path / name.format(role).format(n) for role in ("fake_B", "real_B"))
        for n in (10, 7, 8)
    ]
    assert pairs == expected
    assert (generated, real) == tuple(map(list, zip(*expected, strict=True)))


def test_a_real_picture_is_never_taken_for_generated(tmp_path):
    write(tmp_path, "all/{}_fake.png", "all/{}_real.png", [1, 2])
    write(tmp_path, "all/truth/{}.png", "reals/{}_real_B.png", [1, 2])
    generated, _, pairs = generated_and_real(tmp_path / "all", tmp_path / "all/truth")
    assert [path.name for path in generated] == ["1_fake.png", "2_fake.png"]
    assert [real.name for _, real in pairs] == ["1.png", "2.png"]
    with pytest.raises(InputError, match="no generated images"):
        generated_and_real(tmp_path / "reals", tmp_path / "all/truth")
    shutil.rmtree(tmp_path / "all/truth")
    with pytest.raises(InputError, match="no real ones"):  # 1_real.png is the input there.
        generated_and_real(tmp_path / "all", tmp_path / "all")


@pytest.mark.parametrize("name", ["Mp-{:03}-1-sz1.png", "m-{:03}-1.jpg", "m-{:03}-1_fake_B.png"])
def test_results_may_be_named_after_sketches_or_photos(tmp_path, name):
    write(tmp_path / "set", "sketches/Mp-{:03}-1-sz1.jpg", "photos/m-{:03}-1.bmp", range(12))
    test = load(tmp_path / "set", train_count=8).test
    write(tmp_path / "out", name, "m-{:03}-1_real_B.png", shown(test.photos))
    files, rows = generated_for_split(tmp_path / "out", test)
    assert len(files) == 4
    assert [rows[row].name for row in range(4)] == [name.format(n) for n in shown(test.photos)]


def described(dataset):
    return {"fingerprint": dataset.fingerprint, "seen": describe_seen(dataset)}


def as_test_set(folder):
    return load_test_files(folder, DataSource(str(folder)))


def test_seen_people_and_pictures_are_found_and_equal_numbers_are_not(tmp_path):
    write(tmp_path / "first", "sketches/{}.png", "photos/{}.png")
    write(tmp_path / "first", "sketches/f-{:03}-01.png", "photos/f-{:03}-01.png", [30])
    first = described(load(tmp_path / "first"))
    assert "f-030" not in str(first)
    other = write(tmp_path / "other", "sketches/{}.png", "photos/{}.png", first_person=100)
    assert already_seen(first, as_test_set(other)).test == []

    write(other, "sketches/f-{:03}-02.png", None, [30], shot=1)
    picture(3, False).resize((64, 64), Image.Resampling.BICUBIC).save(other / "photos/5.png")
    seen = already_seen(first, as_test_set(other))
    assert seen.test == ["5.png", "f-030-02.png", "5.png"]

    fresh = write(tmp_path / "fresh", "sketches/{}.png", "photos/{}.png", first_person=200)
    child = with_seen_of(described(load(fresh)), first)
    assert already_seen(child, as_test_set(other)) == seen


def test_of_a_model_of_0_2_0_only_its_own_data_is_known(faces):
    dataset = load(faces)
    old = {"fingerprint": dataset.fingerprint}
    assert already_seen(old, dataset) == already_seen(described(dataset), dataset)
    assert already_seen(old, dataset).test == []
    redrawn = load(faces, train_count=7)
    assert already_seen(old, redrawn) is None
    assert not already_seen(with_seen_of(described(redrawn), old), redrawn).complete
