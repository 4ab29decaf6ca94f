"""Damages a stored study as disks, copies and people do, and checks what comes of it."""

import collections

from hpo.record.damage import DamagedStudy
from hpo.record.retention import kept_trials
from hpo.record.stored_files import is_intact
from hpo.record.study import open_study

# A kind first and then a file of it, or nearly every fault would hit a picture.
KINDS = [
    *["ledger.jsonl"] * 3,
    *["trials/*/weights-*"] * 2,
    *["trials/*/checkpoint-*"] * 2,
    "trials/*/samples-*",
    "ledger-copy/*",
    "*.safetensors",
    "*.json",
]


def remove(path, chance):
    path.unlink()


def empty(path, chance):
    path.write_bytes(b"")


def cut(path, chance):
    content = path.read_bytes()
    path.write_bytes(content[: chance.randrange(len(content))])


def flip_a_bit(path, chance):
    content = bytearray(path.read_bytes())
    content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
    path.write_bytes(content)


def shuffle_a_line(path, chance):
    """Removes, repeats or moves it."""
    lines = path.read_bytes().splitlines(keepends=True)
    line = lines.pop(chance.randrange(len(lines)))
    for _ in range(chance.randrange(3)):
        lines.insert(chance.randrange(len(lines) + 1), line)
    path.write_bytes(b"".join(lines))


def damage_a_file(folder, chance):
    found = []
    while not found:
        found = sorted(path for path in folder.glob(chance.choice(KINDS)) if path.stat().st_size)
    path = chance.choice(found)
    harm = chance.choice(
        [remove, empty, cut, flip_a_bit, *[shuffle_a_line] * ("json" in path.name)]
    )
    harm(path, chance)
    return f"{harm.__name__} {path.relative_to(folder)}"


def outcomes(study):
    return {
        trial.number: (trial.config, trial.state, [epoch.scores for epoch in trial.epochs])
        for trial in study.trials
        if trial.finished
    }


def survive_damage(storage, faults, chance, run, repair):
    """`run(epochs)` trains that many more, or to the end for None, and may raise DamagedStudy."""

    def go_on(epochs):
        try:
            run(epochs)
        except DamagedStudy:
            repair()
            run(epochs)

    finished, done = {}, collections.deque()
    go_on(3)
    for _ in range(faults):
        finished |= outcomes(open_study("tiny", storage))
        done.append(damage_a_file(storage / "tiny", chance))
        print(done[-1], flush=True)
        go_on(chance.randint(1, 3))
    repair()  # Only it reads the weights of those that are kept and do not win.
    run(None)
    study = open_study("tiny", storage)
    assert finished
    assert {number: outcomes(study)[number] for number in finished} == finished, done
    for number in kept_trials(study, study.config.keep):
        assert is_intact(study.root, study.weights_key(study.trials[number]), "weights"), done
    return study
