"""One contract for a folder and for S3."""

import threading

import pytest

from infra.errors import InfraError, StorageUnavailable, StudyBusy, redact
from infra.storage import JOURNAL, open_storage, s3_journal, s3_lease
from infra.storage.s3_conditions import Conditions
from tests.servers import Switch


@pytest.fixture(params=["local", "s3"])
def storage(request, tmp_path, monkeypatch):
    monkeypatch.setattr(s3_lease, "BEAT_SECONDS", 0.1)
    root = str(tmp_path) if request.param == "local" else request.getfixturevalue("bucket")
    return open_storage(root).child("my study é")


def test_files_are_written_listed_fetched_and_deleted(storage):
    assert (storage.sizes(), storage.children(), storage.exists("a/b")) == ({}, [], False)
    with pytest.raises(FileNotFoundError):
        storage.read("a/b")
    storage.write("a/b", b"first")
    storage.write("ab/c", b"")
    assert storage.cached("a/b").read_bytes() == b"first"
    storage.write("a/b", b"second")
    with storage.borrowed("a/b") as path:
        assert (
            path.read_bytes()
            == storage.cached("a/b").read_bytes()
            == storage.read("a/b")
            == b"second"
        )
    assert (storage.child("a").sizes(), storage.children()) == ({"b": 6}, ["a", "ab"])
    storage.delete(["a/b", "never there"])
    assert storage.sizes() == {"ab/c": 0}


def test_the_journal_is_readable_while_written_and_has_one_writer(storage, monkeypatch):
    monkeypatch.setattr(s3_journal, "PARTS_BETWEEN_MERGES", 3)
    expected = b""
    for _ in range(2):
        assert not storage.is_claimed()
        with storage.claim_journal() as journal:
            assert journal.content == expected
            for line in range(5):
                journal.append(b"%d\n" % line)
                expected += b"%d\n" % line
                assert storage.read_journal() == expected
            assert storage.is_claimed()
            with pytest.raises(StudyBusy), storage.claim_journal():
                pass
    assert storage.read(JOURNAL) == expected


def test_a_torn_last_line_is_dropped(tmp_path):
    (tmp_path / JOURNAL).write_bytes(b"whole\nto")
    with open_storage(str(tmp_path)).claim_journal() as journal:
        journal.append(b"next\n")
    assert (tmp_path / JOURNAL).read_bytes() == b"whole\nnext\n"


def test_a_silent_driver_is_succeeded_and_cannot_write_when_it_wakes(bucket, monkeypatch):
    monkeypatch.setattr(s3_lease, "SILENCE_SECONDS", 0.5)
    storage = open_storage(bucket)
    storage.write(s3_lease.KEY, b"a driver that fell asleep")
    sleeper = s3_journal.S3Journal(storage.objects, Conditions(True), lambda: None)
    sleeper.append(b"1\n")
    with storage.claim_journal() as successor:
        successor.append(b"2\n")
    for late_write in lambda: sleeper.append(b"late\n"), sleeper.merge:
        with pytest.raises(StudyBusy):
            late_write()
    assert storage.read_journal() == b"1\n2\n"


def test_an_outage_is_waited_out_or_named(bucket, s3_server, monkeypatch):
    with Switch(s3_server) as switch:
        monkeypatch.setenv("AWS_ENDPOINT_URL", switch.url)
        switch.mode = "off"
        with pytest.raises(StorageUnavailable):
            open_storage(bucket).write("a", b"1")
        threading.Timer(2, setattr, (switch, "mode", "on")).start()
        open_storage(bucket, patience_seconds=60).write("a", b"1")
        assert open_storage(bucket).read("a") == b"1"


def test_a_prefix_is_downloaded_once(bucket):
    storage = open_storage(f"{bucket}/faces")
    storage.write("photos/a.png", b"a")
    fetched = (storage.cached_tree() / "photos/a.png").stat()
    assert (storage.cached_tree() / "photos/a.png").stat().st_mtime_ns == fetched.st_mtime_ns
    assert storage.child("photos/a.png").cached_tree().read_bytes() == b"a"
    with pytest.raises(InfraError, match="nothing at"):
        storage.child("sketches").cached_tree()
    with pytest.raises(InfraError, match="does not exist"):
        open_storage("s3://no-such-bucket/x").sizes()


def test_secrets_are_cut_from_messages():
    message = "postgresql://me:p@ss@db/x?password=abc failed with test-secret-key"
    assert redact(message) == "postgresql://db/x?password=*** failed with ***"
