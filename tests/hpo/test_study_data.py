import dataclasses
import json

import pytest

from hpo.cli import execute
from hpo.record.study import claimed, open_root, read_ledger
from hpo.settings.study_file import changed, load_config
from hpo.workflows.study_data import load_for_study
from model.data.dataset import encode_splits
from model.errors import InputError
from tests.model.data_files import picture, save, write
from trainables import files


def test_the_command_shows_roles_and_says_when_nothing_pairs(tmp_path, capsys):
    write(tmp_path, "trainA/scan{}.png", "trainB/DSC{}.png")
    write(tmp_path, "notes/{}.png", None, [1, 2])
    assert execute(["data", str(tmp_path)]) == 0
    out, err = capsys.readouterr()
    assert [line.split() for line in out.splitlines()[:2]] == [
        ["train", "sketches", "trainA"],
        ["train", "photos", "trainB"],
    ]
    assert "2 in notes" in out
    assert "no sketch pairs with a photo" in err

    rows = "".join(f"scan{n},DSC{n}\n" for n in range(1, 9))
    (tmp_path / "list.csv").write_text(f"sketch,photo\n{rows}")
    assert execute(["data", str(tmp_path), "--json", "--pairs", str(tmp_path / "list.csv")]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["splits"]["train"]["pairs"][0] == ["scan1.png", "DSC1.png"]
    assert "train sketches: trainA" in err


@pytest.fixture
def resume(tmp_path):
    """Of a study in which 0.2.0 paired nothing and let one person be on both sides."""
    for split, numbers, shot in ("train", range(8), 1), ("test", range(7, 10), 2):
        names = f"sketches/Mp-{{:03}}-{shot}-sz1.png", f"photos/m-{{:03}}-{shot}.png"
        write(tmp_path / "ar" / split, *names, numbers, shot=shot)
    config, root = load_config("quick", data=tmp_path / "ar"), open_root(tmp_path / "studies")
    unpaired = changed(config, {"data.paired": False})
    stored = load_for_study(unpaired, root, read_ledger(root, config.name))
    with claimed(root, config.name) as study:
        study.storage.write(
            files.IMAGES, encode_splits(train=stored.train, validation=stored.validation)
        )
        study.storage.write(files.TEST_IMAGES, encode_splits(test=stored.test))
        study.ledger.begin("quick", "fid", data={"fingerprint": "of 0.2.0", "synthetic": False})
        study.ledger.note("settings", {"data": dataclasses.asdict(config.data)})

    def load(**settings):
        data = load_for_study(changed(config, settings), root, read_ledger(root, config.name))
        assert data.validation.sketch_names == stored.validation.sketch_names
        return data

    return load


def test_a_study_of_0_2_0_resumes_with_its_stored_split(resume):
    data = resume()
    assert (data.fingerprint, data.train.pair_count) == ("of 0.2.0", 0)
    with pytest.raises(InputError, match="split_seed was 0 and is now 1"):
        resume(**{"data.split_seed": 1})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: save(picture(99, False), path), "m-003-1.png has changed or is gone"),
        (lambda path: path.unlink(), "m-003-1.png has changed or is gone"),
        (lambda path: save(picture(99, False), path.with_stem("x")), "x.png is new"),
        (lambda path: path.rename(str(path).replace("/train/", "/test/")), "moved into"),
    ],
)
def test_its_changed_pictures_are_still_refused(resume, tmp_path, change, message):
    change(tmp_path / "ar/train/photos/m-003-1.png")
    with pytest.raises(InputError, match=message):
        resume()
