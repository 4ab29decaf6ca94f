"""Which configurations a study trains: first those queued, then the sampler's."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hpo.config import Budget, Scheduler, StudyConfig
from hpo.search.asha import Asha
from hpo.search.sampler import suggest
from hpo.trial import Trial
from model.config import ModelConfig
from search_spaces.space import Params, Space

PAPER = "paper"


@dataclass(frozen=True)
class Proposal:
    config: ModelConfig
    params: Params
    label: str = ""


@dataclass(frozen=True)
class Plan:
    queued: Sequence[Proposal]
    asha: Asha
    space: Space | None = None
    total: int = 0
    budget: Budget = dataclasses.field(default_factory=Budget)

    def unstarted(self, trials: Sequence[Trial]) -> int:
        return max(0, self.total - len(trials)) if self.space else len(self._waiting(trials))

    def propose(self, trials: Sequence[Trial]) -> Proposal:
        if waiting := self._waiting(trials):
            return waiting[0]
        assert self.space
        stops = [*self.asha.rungs, self.asha.epochs]
        params = suggest(self.space, trials, stops, self.space.base.seed)
        return Proposal(self.space.config(params), params)

    def epochs_left(self, trials: Sequence[Trial]) -> tuple[float, float]:
        """What is expected in all, and of the longest single trial."""
        asha, unstarted = self.asha, self.unstarted(trials)
        left = [
            asha.expected_epochs(len(trial.epochs))
            if not trial.label
            else asha.epochs - len(trial.epochs)
            for trial in trials
            if trial.state == "running"
        ]
        # Whichever trial wins still has to be trained to the end.
        longest = asha.epochs if unstarted else max(left, default=0)
        queued = min(unstarted, len(self._waiting(trials)))
        to_come = queued * asha.epochs + (unstarted - queued) * asha.expected_epochs()
        return sum(left) + to_come, longest

    def models(self) -> list[ModelConfig]:
        """Between them they use all that any trial can, and the last is the heaviest."""
        queued = [proposal.config for proposal in self.queued]
        if self.space:
            return [*queued, self.space.base, *self.space.extremes(), self.space.heaviest()]
        return sorted(
            queued, key=lambda model: (model.batch_size, model.width, model.residual_blocks)
        )

    def _waiting(self, trials: Sequence[Trial]) -> list[Proposal]:
        begun = {(trial.label, trial.config["seed"]) for trial in trials if trial.label}
        return [queued for queued in self.queued if (queued.label, queued.config.seed) not in begun]


def search_plan(config: StudyConfig, paired: bool, earlier: Iterable[Trial] = ()) -> Plan:
    space, paper = config.search_space(paired), config.base.as_in_paper()
    queued = [Proposal(paper, {name: getattr(paper, name) for name in space.distributions}, PAPER)]
    points = {f"guess {index}": guess for index, guess in enumerate(config.guessed_fields(), 1)}
    if start := config.start_from:
        points |= {f"{start.study} #{trial.number}": trial.config for trial in earlier}
    for label, point in points.items():
        params = space.nearest(point)
        queued.append(Proposal(space.config(params), params, label))
    asha = Asha(config.scheduler, config.epochs, config.score_every)
    return Plan(queued, asha, space, config.trials, config.budget)


def fixed_plan(configs: Mapping[str, ModelConfig], seeds: Iterable[int]) -> Plan:
    """Each configuration over each seed, to the end."""
    fields = [dataclasses.asdict(config) for config in configs.values()]
    differing = [name for name, value in fields[0].items() if any(f[name] != value for f in fields)]
    queued = []
    for seed in seeds:
        for label, config in configs.items():
            params = {name: getattr(config, name) for name in differing}
            queued.append(Proposal(dataclasses.replace(config, seed=seed), params, label))
    return Plan(queued, Asha(Scheduler(kind="none"), queued[0].config.epochs))
