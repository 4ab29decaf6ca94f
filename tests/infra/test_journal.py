"""The journal: one writer, and no line lost to a stalled driver or a missing file unnoticed."""

import contextlib
import itertools
import time

import pytest

from infra.errors import JournalDamaged, StudyBusy
from infra.storage import JOURNAL, open_storage, s3_journal, s3_lease, s3_objects
from infra.storage.journal import PARTS, part_name
from infra.storage.s3_conditions import Conditions


def driver(storage, **options):
    """One that holds no lease, as after a stall: only the journal's own rules protect it."""
    return s3_journal.S3Journal(storage.objects, Conditions(quoted=True), lambda: None, **options)


def crashed_after(storage, lines):
    journal = driver(storage)
    for line in range(lines):
        journal.append(b"%d\n" % line)
    return journal


@contextlib.contextmanager
def stalled_before_request(number, meanwhile):
    """Runs `meanwhile` before that request to S3. Yields a list that then holds its result."""
    real, counter, results = s3_objects.patiently, itertools.count(), []

    def patiently(*arguments):
        if next(counter) == number:
            results.append(meanwhile())
        return real(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(s3_objects, "patiently", patiently)
        patch.setattr(s3_objects, "PARALLEL_REQUESTS", 1)
        yield results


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


def test_the_journal_is_replaced_whole_and_goes_on(storage):
    with storage.claim_journal() as journal:
        journal.append(b"1\n")
        journal.append(b"bad\n")
        for content in b"", b"one\n":
            journal.replace(content)
            assert storage.read_journal() == journal.content == content
        journal.append(b"2\n")
        assert storage.read_journal() == b"one\n2\n"
    assert storage.read(JOURNAL) == b"one\n2\n"


def test_a_torn_last_line_is_dropped(storage):
    storage.write(JOURNAL, b"whole\nto")
    with storage.claim_journal() as journal:
        journal.append(b"next\n")
    assert storage.read(JOURNAL) == b"whole\nnext\n"


def test_a_file_cut_under_its_driver_is_not_padded(tmp_path):
    with open_storage(str(tmp_path)).claim_journal() as journal:
        journal.append(b"1\n2\n")
        (tmp_path / JOURNAL).write_bytes(b"1\n")
        with pytest.raises(JournalDamaged, match="cut short"):
            journal.append(b"3\n")
    assert (tmp_path / JOURNAL).read_bytes() == b"1\n"


def test_a_driver_that_stalls_before_any_request_loses_no_line(bucket, monkeypatch):
    """It claims, appends and merges. Its successor does the same in each gap in turn."""
    monkeypatch.setattr(s3_journal, "PARTS_BETWEEN_MERGES", 2)

    def write(lines):
        with contextlib.suppress(StudyBusy):
            journal = driver(storage)
            for line in lines:
                journal.append(line)
                acknowledged.append(line)

    for request in itertools.count():
        storage, acknowledged = open_storage(bucket).child(str(request)), [b"0\n"]
        crashed_after(storage, 1)
        theirs = [b"b1\n", b"b2\n", b"b3\n"]
        with stalled_before_request(request, lambda: write(theirs)) as stalled:  # noqa: B023
            write([b"a1\n", b"a2\n", b"a3\n"])
        if not stalled:
            break
        lines = storage.read_journal().splitlines(keepends=True)
        assert set(lines) >= {*acknowledged, *theirs}, request
        assert len(lines) == len(set(lines)), request
        assert b"".join(theirs) in b"".join(lines), request
    assert request > 15


def test_a_claim_that_stalls_while_its_predecessor_merges_is_refused(bucket):
    storage = open_storage(bucket)
    predecessor = crashed_after(storage, 0)

    def go_on():
        predecessor.append(b"1\n")
        predecessor.merge()

    with stalled_before_request(2, go_on), pytest.raises(StudyBusy):
        driver(storage)
    predecessor.append(b"2\n")
    assert storage.read_journal() == b"1\n2\n"


def test_a_late_merge_cannot_undo_a_repair(bucket):
    storage = open_storage(bucket)
    crashed_after(storage, 1)
    sleeper = driver(storage)
    sleeper.append(b"worse\n")
    storage.write(f"{PARTS}/{part_name(sleeper.next_part - 1)}", b"wor")

    def repair():
        driver(storage, damaged_too=True).replace(b"0\n")

    with stalled_before_request(2, repair), pytest.raises(StudyBusy):
        sleeper.merge()
    assert storage.read_journal() == b"0\n"


def test_a_reader_beside_a_merge_sees_every_line(bucket):
    for request in range(4):
        storage = open_storage(bucket).child(str(request))
        with stalled_before_request(request, crashed_after(storage, 2).merge) as stalled:
            assert storage.read_journal() == b"0\n1\n"
        assert stalled


def test_writes_whose_answers_are_lost_count_once(relay, bucket):
    seen = set()

    def lose_first_answers(request):
        write = request.path, request.body
        if request.command == "PUT" and "ledger" in request.path and request.body:
            request.lose_answer = write not in seen
            seen.add(write)

    relay.quirk = lose_first_answers
    with open_storage(bucket).claim_journal() as journal:
        journal.append(b"1\n")
    assert len(seen) == 2
    assert open_storage(bucket).read_journal() == b"1\n"


def test_a_driver_that_wakes_after_its_study_was_deleted_writes_nothing(bucket, monkeypatch):
    monkeypatch.setattr(s3_lease, "BEAT_SECONDS", 3600)
    monkeypatch.setattr(s3_lease, "SILENCE_SECONDS", 0.01)
    storage = open_storage(bucket)
    with storage.claim_journal() as journal:
        storage.erase()
        time.sleep(0.01)
        with pytest.raises(StudyBusy, match="deleted"):
            journal.append(b"late\n")
    assert storage.sizes() == {}


@pytest.mark.parametrize(
    ("key", "left", "surviving"),
    [
        (f"{PARTS}/{part_name(4)}", None, b"0\n1\nb\nc\n"),
        (f"{PARTS}/{part_name(5)}", None, b"0\n1\na\nc\n"),
        (f"{PARTS}/{part_name(6)}", b"c", b"0\n1\na\nb\n"),
        (JOURNAL, b"0\n1", b"0\na\nb\nc\n"),
        (JOURNAL, None, b"a\nb\nc\n"),
    ],
)
def test_a_missing_or_cut_file_is_damage_until_it_is_repaired(bucket, key, left, surviving):
    storage = open_storage(bucket)
    crashed_after(storage, 2)
    second = driver(storage)
    for line in b"a\n", b"b\n", b"c\n":
        second.append(line)
    storage.delete([key]) if left is None else storage.write(key, left)
    before = storage.sizes()
    with pytest.raises(JournalDamaged, match=f"{bucket}/{key} is") as damage:
        storage.read_journal()
    with pytest.raises(JournalDamaged), storage.claim_journal():
        pass
    assert (damage.value.surviving, storage.sizes()) == (surviving, before)
    with storage.claim_journal(damaged_too=True) as journal:
        assert (journal.content, journal.damage) == (surviving, str(damage.value))
        with pytest.raises(JournalDamaged):
            journal.append(b"too soon\n")
        journal.replace(b"0\n")
        journal.append(b"again\n")
    assert storage.read_journal() == b"0\nagain\n"


def test_a_finished_study_without_its_merged_file_is_not_taken_for_a_new_one(bucket):
    storage = open_storage(bucket)
    crashed_after(storage, 1).merge()
    storage.delete([JOURNAL])
    with pytest.raises(JournalDamaged, match="missing"):
        storage.read_journal()


def test_a_crashed_study_copied_from_s3_keeps_its_unmerged_lines(storage, bucket):
    original = open_storage(bucket).child("original")
    crashed_after(original, 2)
    driver(original).append(b"2\n")
    original.write(f"{PARTS}/{part_name(2)}", b"1\n")  # Merged, but the crash came before its end.
    for key in original.sizes():
        storage.write(key, original.read(key))
    with storage.claim_journal() as journal:
        journal.append(b"3\n")
    assert storage.read_journal() == storage.read(JOURNAL) == b"0\n1\n2\n3\n"
