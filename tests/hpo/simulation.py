"""Drives the real director with made-up scores, and no Ray."""

import math

from hpo.record.ledger import Ledger
from hpo.search.director import Director
from hpo.search.plan import search_plan
from hpo.settings.study_config import StudyConfig
from tests.support import TINY
from trainables.messages import Epoch


def smooth(config, epoch):
    return 100 + abs(math.log(config["generator_lr"] / 2e-3)) * 10 + config["alpha"] / epoch


class Simulation:
    def __init__(self, journal=b"", plan=None, **settings):
        self.config = StudyConfig.model_validate(
            TINY
            | {"trials": 14, "epochs": 9, "scheduler": {"first_rung": 1, "reduction": 3}}
            | settings
        )
        self.journal = bytearray(journal)
        self.ledger = Ledger(journal, self.journal.extend)
        if not self.ledger.begun:
            self.ledger.begin("simulated", self.config.objective)
        self.director = Director(self.ledger, plan or search_plan(self.config, paired=True))
        self.seconds = 0
        self.director.retries.clock = lambda: self.seconds

    def run(self, score=smooth, workers=1):
        director, running = self.director, []
        while True:
            while len(running) < workers and (trial := director.next_trial()):
                running.append(trial.number)
            self.seconds += 1
            if not running:
                if director.has_work():
                    continue
                director.close()
                return self.ledger.trials
            trial = self.ledger.trials[running.pop(0)]
            epoch = len(trial.epochs) + 1
            report = score(trial.config, epoch)
            if isinstance(report, int | float):
                report = Epoch(
                    epoch, {}, {"fid": report, self.config.objective: report}, {"total": 360}
                )
            if director.on_report(trial.number, report):
                running.append(trial.number)
