"""One contract for a folder and for S3."""

import errno
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from infra.errors import InfraError, StorageUnavailable
from infra.storage import cache_folder, on_this_machine, open_storage
from tests.servers import Switch
from tests.support import REPOSITORY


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


def test_a_file_is_written_from_its_path_and_recognised(storage, tmp_path_factory):
    path = tmp_path_factory.mktemp("source") / "faces.zip"
    path.write_bytes(b"faces")
    assert not storage.holds("a/faces.zip", path)
    storage.write_file("a/faces.zip", path)
    assert storage.read("a/faces.zip") == b"faces"
    assert storage.holds("a/faces.zip", path)
    storage.write("a/faces.zip", b"fakes")
    assert not storage.holds("a/faces.zip", path)


def test_erasing_leaves_nothing_of_a_place_and_all_of_its_neighbours(storage):
    doomed, neighbour = storage.child("a"), storage.child("ab")
    for place in doomed, neighbour:
        place.write("trials/0/face", b"face")
    copies = [doomed.child("trials").cached("0/face"), neighbour.cached("trials/0/face")]
    with doomed.claim_journal() as journal:
        journal.append(b"1\n")
        doomed.erase()
    assert (storage.children(), storage.sizes()) == (["ab"], {"ab/trials/0/face": 4})
    assert [copy.exists() for copy in copies] == [False, True]
    doomed.erase()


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


@pytest.mark.parametrize("damage", [b"", b"fa", b"fake", None])
def test_a_damaged_copy_in_the_cache_is_fetched_again(bucket, damage):
    storage = open_storage(bucket)
    storage.write("faces/a.png", b"face")
    for fetch in (
        lambda: storage.cached("faces/a.png"),
        lambda: Path(on_this_machine(f"{bucket}/faces"), "a.png"),
    ):
        path = fetch()
        path.unlink() if damage is None else path.write_bytes(damage)
        path.with_name("stray.png").touch()
        assert fetch().read_bytes() == b"face"
        assert list(path.parent.iterdir()) == [path]
        path.parent.with_suffix(".json").write_bytes(damage or b"")
        assert fetch().read_bytes() == b"face"


def test_a_full_disk_under_the_cache_is_named_at_once(bucket, monkeypatch, caplog):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    storage = open_storage(bucket, patience_seconds=5)
    storage.write("a", b"1")
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", full)
        with pytest.raises(
            StorageUnavailable, match=r"^cannot write /.*: No space left on device$"
        ):
            storage.cached("a")
    assert "waiting" not in caplog.text
    assert not list(cache_folder().rglob("*.partial"))
    assert storage.cached("a").read_bytes() == b"1"


def test_a_folder_needs_no_boto3(tmp_path):
    program = (
        "import sys, infra.storage.mlflow_s3; from infra.storage import open_storage;"
        "open_storage(sys.argv[1]).read_journal(); sys.exit('botocore' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path], cwd=REPOSITORY).returncode == 0
