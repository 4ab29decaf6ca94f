"""Kills a study's processes at random, or damages its files, and then lets it finish.

python -m tests.soak --kills 20 --faults 0 --seed 0
python -m tests.soak --kills 0 --faults 20 --seed 0
"""

import argparse
import collections
import contextlib
import math
import random
import signal
import tempfile
import time
from pathlib import Path

import psutil

from hpo.record.damage import DamagedStudy
from infra.environment import configure_libraries
from model.data.demo import write_demo
from tests.faults.stored_files import survive_damage
from tests.support import assert_whole, hpo, recorded_epochs, study_file

VICTIMS = ["worker"] * 4 + ["driver"] * 2 + ["everything", "raylet", "ctrl-c", "sigterm"]


def soak_processes(folder, kills, seed):
    chance, survived, trials = random.Random(seed), collections.Counter(), kills + 4
    write_demo(folder / "faces", train=6, test=3)
    command = folder, "run", study_file(folder, trials=trials, data="faces")
    run = hpo(*command)
    try:
        while survived.total() < kills:
            before = recorded_epochs(folder / "studies")
            run.until(lambda before=before: recorded_epochs(folder / "studies") > before)
            time.sleep(chance.uniform(0, 0.4))
            victim = chance.choice(VICTIMS)
            if victim == "worker":
                with contextlib.suppress(psutil.NoSuchProcess):
                    chance.choice(run.workers()).kill()
                    survived[victim] += 1
                continue
            if victim == "raylet":
                run.titled("raylet/raylet --raylet_socket_name")[0].kill()
            elif victim == "everything":
                run.kill()
            else:
                run.popen.send_signal(
                    {"ctrl-c": signal.SIGINT, "sigterm": signal.SIGTERM}.get(victim, signal.SIGKILL)
                )
            assert run.popen.wait(180) != 0, run.output
            survived[victim] += 1
            print(dict(survived), flush=True)
            run.kill()
            run = hpo(*command)
        run.finish()
    finally:
        run.kill()
    assert_whole(folder / "studies", trials)
    print(f"{kills} kills survived: {dict(survived)}; {trials} trials and {trials} runs are whole")


def soak_files(folder, faults, seed):
    """Each fault strikes after the driver was killed, so its copy of the ledger may be behind."""
    storage, trials = folder / "studies", faults // 2 + 4
    write_demo(folder / "faces", train=6, test=3)
    settings = {"data": "faces", "resources": {"parallel": 1}, "checkpoint_minutes": 0.001}
    path = study_file(folder, trials=trials, **settings)

    def run(epochs):
        wanted = recorded_epochs(storage) + (epochs or math.inf)
        with hpo(folder, "run", path) as process:
            while process.popen.poll() is None and recorded_epochs(storage) < wanted:
                time.sleep(0.1)
            if process.popen.poll() and "hpo repair" in process.output:
                raise DamagedStudy(process.output)
            assert not process.popen.poll(), process.output

    def repair():
        print(hpo(folder, "repair", "tiny").finish().output, end="", flush=True)

    survive_damage(storage, faults, random.Random(seed), run, repair)
    assert_whole(storage, trials)
    print(f"{faults} damaged files lost no finished trial and no winner; {trials} trials are whole")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--faults", type=int, default=20, help="files to damage or remove")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    configure_libraries()
    for soak, count in (soak_processes, options.kills), (soak_files, options.faults):
        if count:
            with tempfile.TemporaryDirectory() as scratch:
                soak(Path(scratch), count, options.seed)
