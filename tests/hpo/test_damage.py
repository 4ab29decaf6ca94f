import copy
import json
import os
import random
import re
import shutil

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from hpo.record.damage import DamagedLedger, DamagedStudy
from hpo.record.journal_lines import read_lines
from hpo.record.ledger import Ledger
from hpo.record.salvage import Salvage
from hpo.record.study import NoStudy, claimed, open_root, open_study, read_ledger
from hpo.workflows.repair import repair_study
from model.training.trainer import Trainer
from tests.faults.stored_files import flip_a_bit, outcomes, survive_damage
from tests.hpo.in_process import InProcess
from tests.hpo.simulation import Simulation
from tests.support import decisions


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, faces):
    process = InProcess(tmp_path_factory.mktemp("unbroken"), faces, trials=6)
    process.study = process.run()
    return process


@pytest.fixture
def own(unbroken, tmp_path):
    own = copy.copy(unbroken)
    own.storage, own.folder = tmp_path / "studies", tmp_path / "studies/tiny"
    shutil.copytree(unbroken.folder, own.folder)
    shutil.copytree(unbroken.storage / "_weights", own.storage / "_weights", copy_function=os.link)
    return own


def as_format_1(journal):
    """As 0.2.0 wrote it: without numbers and checksums."""
    lines = []
    for line in journal.splitlines():
        record = json.loads(line)
        del record["line"], record["crc32"]
        record.get("user_attrs", {}).pop("number", None)
        lines.append(json.dumps(record, separators=(",", ":")).encode() + b"\n")
    return b"".join(lines)


def simulated(workers=3):
    simulation = Simulation(trials=7)
    ledger = Ledger(b"", (journal := bytearray()).extend)
    ledger.begin("simulated", "fid", fixed={"epochs": 9})
    ledger.note("code", {})
    ledger.note("settings", {})
    simulation = Simulation(bytes(journal), trials=7)
    simulation.run(workers=workers)
    return bytes(simulation.journal)


def damaged_line(lines):
    with pytest.raises(DamagedLedger) as raised:
        Ledger(b"".join(lines))
    return raised.value.line


def test_any_changed_line_is_found_by_its_true_number():
    lines = simulated().splitlines(keepends=True)
    for i, line in enumerate(lines[:-1]):
        before, after = lines[:i], lines[i + 1 :]
        changed = re.sub(rb'"worker_id":".', b'"worker_id":"x', line)
        assert damaged_line([*before, *after]) == i + 1
        assert damaged_line([*before, line, line, *after]) == i + 2
        assert damaged_line([*before, after[0], line, *after[1:]]) == i + 1
        for other in changed, line[:30] + b"\n", b"\0\xff\n", b"[]\n", b"\n":
            assert damaged_line([*before, other, *after]) == i + 1


@pytest.mark.parametrize("workers", [1, 3])
def test_a_ledger_of_format_1_is_held_to_its_order_and_salvaged(workers):
    journal = as_format_1(simulated(workers))
    lines, sound = journal.splitlines(keepends=True), Ledger(journal)
    for i, line in enumerate(lines[:-1]):
        assert damaged_line([*lines[: i + 1], *lines[i:]]) == i + 2
        rest = [*lines[:i], *lines[i + 1 :]]
        try:
            assert Ledger(b"".join(rest)).trials == sound.trials, line
            assert b'"standing"' in line or b'"intermediate_value"' in line
        except DamagedLedger as damage:
            assert damage.line > i
        for number, remains in Salvage(read_lines(b"".join(rest))).trials.items():
            if remains.start:  # No score may end up with another trial's settings.
                trial = remains.as_trial(number, remains.start, sound.notes["origin"])
                true = sound.trials[number]
                assert (trial.config, trial.epochs) == (
                    true.config,
                    true.epochs,
                ) or not trial.epochs
    assert damaged_line([journal.replace(b'"scores":{"fid":1', b'"scores":{"fid":2', 1)]) > 4


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if path.suffix != ".lock"}


def without(pattern):
    def spoil(ledger, best):
        found = pattern % {b"trial": best.number, b"epoch": best.best_epoch.number}
        content, count = re.subn(rb"(?m)^.*%s.*\n" % found, b"", ledger.read_bytes(), count=1)
        assert count
        ledger.write_bytes(content)

    return spoil


def halved(ledger, best):
    ledger.write_bytes(ledger.read_bytes()[: ledger.stat().st_size // 2])


SPOILS = {
    "best epoch": without(rb'"trial_id":%(trial)d,"user_attr":\{"epoch %(epoch)d"'),
    "start": without(rb'"op_code":4.*"label":""'),
    "origin": without(rb'"origin"'),
    "halved": halved,
    "emptied": lambda ledger, best: ledger.write_bytes(b""),
    "removed": lambda ledger, best: ledger.unlink(),
}


@pytest.mark.parametrize("kind", SPOILS)
def test_damage_is_refused_untouched_and_the_copy_mends_it(own, unbroken, cli, kind):
    ledger = own.folder / "ledger.jsonl"
    sound = ledger.read_bytes()
    SPOILS[kind](ledger, unbroken.study.best)
    before = everything_in(own.folder)
    for command in (
        ("status", "tiny"),
        ("run", unbroken.storage.parent / "tiny.yaml", "--data", "."),
    ):
        code, _, error = cli(*command)
        assert (code, str(ledger) in error, "hpo repair tiny" in error) == (2, True, True), error
    with pytest.raises(DamagedStudy):
        own.run()
    assert everything_in(own.folder) == before
    assert cli("repair", "tiny")[0] == 0
    assert ledger.read_bytes() == sound
    (kept,) = own.folder.glob("before-repair/*/ledger.jsonl")
    assert kept.read_bytes() == before.get(ledger, b"")


@pytest.mark.parametrize("kind", ["best epoch", "start", "origin", "halved"])
def test_a_study_of_format_1_has_what_it_lost_trained_again(own, unbroken, kind):
    ledger = own.folder / "ledger.jsonl"
    shutil.rmtree(own.folder / "ledger-copy")
    ledger.write_bytes(as_format_1(ledger.read_bytes()))
    SPOILS[kind](ledger, unbroken.study.best)
    with pytest.raises(DamagedStudy):
        open_study("tiny", own.storage)
    assert repair_study("tiny", own.storage)
    study = own.run()
    assert (
        outcomes(study)[study.best.number] == outcomes(unbroken.study)[unbroken.study.best.number]
    )
    assert (len(study.trials), repair_study("tiny", own.storage)) == (6, [])
    storage = JournalStorage(JournalFileBackend(str(ledger)))
    assert optuna.load_study(study_name="tiny", storage=storage).best_value == study.best.loss


def test_with_no_ledger_left_the_stored_configurations_are_enqueued(own, unbroken):
    shutil.rmtree(own.folder / "ledger-copy")
    (own.folder / "ledger.jsonl").unlink()
    weights = sorted(path.read_bytes() for path in own.folder.rglob("weights-*"))
    repair_study("tiny", own.storage)
    assert sorted(path.read_bytes() for path in own.folder.rglob("weights-*")) == weights
    assert own.run().best.loss <= unbroken.study.best.loss


def test_a_winner_with_damaged_weights_is_trained_again(own, unbroken):
    weights = own.storage / unbroken.study.weights_key(unbroken.study.best)
    sound = weights.read_bytes()
    flip_a_bit(weights, random.Random(0))
    with pytest.raises(DamagedStudy, match="weights of the best trial"):
        own.run()
    assert "lost its weights" in repair_study("tiny", own.storage)[0]
    assert decisions(own.run()) == decisions(unbroken.study)
    assert weights.read_bytes() == sound


def test_running_out_of_memory_in_the_last_epoch_costs_no_weights(own, unbroken, monkeypatch):
    train_epoch, killed = Trainer.train_epoch, []

    def killed_once(trainer):
        if trainer.epoch == 3 and trainer.config not in killed:
            killed.append(trainer.config)
            raise MemoryError
        return train_epoch(trainer)

    monkeypatch.setattr(Trainer, "train_epoch", killed_once)
    monkeypatch.setattr("hpo.search.retries.FIRST_PAUSE_SECONDS", 0)
    shutil.rmtree(own.folder)
    assert (decisions(own.run()), len(killed) > 1) == (decisions(unbroken.study), True)
    assert repair_study("tiny", own.storage) == []


def test_a_confirmation_is_repaired_with_its_study(own):
    shutil.copytree(own.folder, own.storage / "confirm")
    ledger = shutil.move(own.storage / "confirm", own.folder / "confirm") / "ledger.jsonl"
    sound = ledger.read_bytes()
    ledger.write_bytes(b"")
    with (
        pytest.raises(DamagedStudy, match="hpo repair tiny "),
        claimed(open_root(own.storage), "tiny/confirm"),
    ):
        pass
    repair_study("tiny", own.storage)
    assert ledger.read_bytes() == sound
    shutil.rmtree(ledger.parent / "ledger-copy")
    ledger.write_bytes(re.sub(rb'.*"op_code":4.*\n', b"", sound, count=1))
    repair_study("tiny", own.storage)
    first = read_ledger(open_root(own.storage), "tiny/confirm").trials[0]
    assert (first.label, first.state) == ("baseline", "completed")


def test_twenty_damaged_files_lose_no_finished_trial_and_no_winner(own, unbroken):
    shutil.rmtree(own.folder)
    study = survive_damage(
        own.storage, 20, random.Random(0), own.run, lambda: repair_study("tiny", own.storage)
    )
    assert decisions(study) == decisions(unbroken.study)


def test_a_study_that_is_starting_is_not_called_absent(tmp_path):
    with claimed(open_root(tmp_path), "ar"), pytest.raises(NoStudy, match="ar is starting"):
        open_study("ar", tmp_path)
    with pytest.raises(NoStudy, match="has not begun"):
        open_study("ar", tmp_path)
    with pytest.raises(NoStudy, match=r"no study cufs .*it has ar"):
        open_study("cufs", tmp_path)
