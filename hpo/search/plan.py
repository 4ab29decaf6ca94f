"""Which configurations a study trains: first those queued, then the sampler's."""

import collections
import dataclasses
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hpo.record.trial import BASELINE, Trial
from hpo.search.asha import Asha
from hpo.search.sampler import suggest
from hpo.settings.scheduler import Budget, Scheduler
from hpo.settings.study_config import StudyConfig
from model.method import Method
from search_spaces.space import Params, Space

logger = logging.getLogger(__name__)


class Proposal(NamedTuple):
    config: Method
    params: Params
    label: str = ""
    is_guess: bool = False
    """A guess is known by its settings, so an edited one is new. The rest go by label and seed."""

    def was_started_as(self, trial: Trial) -> bool:
        if self.is_guess:
            return self.config.from_dict(trial.config) == self.config
        return (trial.label, trial.config["seed"]) == (self.label, self.config.seed)


@dataclass(frozen=True)
class Plan:
    queued: Sequence[Proposal]
    asha: Asha
    space: Space | None = None
    total: int = 0
    budget: Budget = dataclasses.field(default_factory=Budget)

    def unstarted(self, trials: Sequence[Trial]) -> int:
        """A guess that is added or edited late is trained even beyond the total."""
        return max(self.total - len(trials), len(self._waiting(trials)))

    def propose(self, trials: Sequence[Trial]) -> Proposal:
        if waiting := self._waiting(trials):
            return waiting[0]
        assert self.space
        stops = [*self.asha.rungs, self.asha.epochs]
        params = suggest(self.space, trials, stops, self.space.base.seed)
        return Proposal(self.space.config(params), params)

    @property
    def baseline_rung(self) -> int | None:
        """Where the baseline may make way for the search. Under a budget it might never go on."""
        pauses = self.asha.settings.kind == "promotion" and self.budget == Budget()
        return next(iter(self.asha.rungs), None) if pauses else None

    def baseline_can_wait(self, trials: Sequence[Trial], other_workers: int) -> bool:
        """Whether it could start later, and still end when the search does."""
        if not (self.baseline_rung and self.unstarted(trials)):
            return False
        own = self.asha.epochs - len(trials[0].epochs)
        return self.epochs_left(trials)[0] - own > other_workers * own

    def epochs_left(self, trials: Sequence[Trial]) -> tuple[float, float]:
        """What is expected in all, and of the longest single trial."""
        asha, unstarted = self.asha, self.unstarted(trials)
        left = [
            asha.expected_epochs(len(trial.epochs))
            if not trial.label
            else asha.epochs - len(trial.epochs)
            for trial in trials
            if trial.state == "running" or (trial.label and trial.state == "paused")
        ]
        # Whichever trial wins still has to be trained to the end.
        longest = asha.epochs if unstarted else max(left, default=0)
        queued = min(unstarted, len(self._waiting(trials)))
        to_come = queued * asha.epochs + (unstarted - queued) * asha.expected_epochs()
        return sum(left) + to_come, longest

    def models(self) -> list[Method]:
        """Between them they use all that any trial can, and the last is the heaviest."""
        queued = [proposal.config for proposal in self.queued]
        if self.space:
            return [*queued, self.space.base, *self.space.extremes(), self.space.heaviest()]
        return sorted(queued, key=lambda model: [model.batch_size, *_scale_of(model)])

    def _waiting(self, trials: Sequence[Trial]) -> list[Proposal]:
        labelled = [trial for trial in trials if trial.label]
        return [queued for queued in self.queued if not any(map(queued.was_started_as, labelled))]


def _scale_of(model: Method) -> list[int]:
    own = (name for name in model.scale_fields if name not in Method.scale_fields)
    return [value for name in own if isinstance(value := getattr(model, name), int)]


def search_plan(config: StudyConfig, paired: bool, earlier: Iterable[Trial] = ()) -> Plan:
    space, baseline = config.search_space(paired), config.base.baseline()

    def as_it_is(model: Method, label: str, is_guess: bool) -> Proposal:
        params = {name: getattr(model, name) for name in space.distributions}
        return Proposal(model, params, label, is_guess)

    queued = [as_it_is(baseline, BASELINE, False)]
    for number, guess in enumerate(config.guess_configs(paired), 1):
        queued.append(as_it_is(guess, f"guess {number}", True))
    source = config.start_from.study if config.start_from else ""
    for trial in earlier:
        params = space.nearest(trial.config)  # It comes from another scale.
        queued.append(Proposal(space.config(params), params, f"{source} #{trial.number}"))
    for left_out in queued[config.trials :]:
        logger.warning("%s is not trained, as trials is %d", left_out.label, config.trials)
    asha = Asha(config.scheduler, config.epochs, config.score_every)
    return Plan(queued[: config.trials], asha, space, config.trials, config.budget)


def fixed_plan(
    configs: Mapping[str, Method], seeds: Iterable[int], budget: Budget | None = None
) -> Plan:
    """Each configuration over each seed, to the end."""
    fields = {label: config.as_dict() for label, config in configs.items()}
    values = collections.defaultdict(set)
    for name, value in (item for own in fields.values() for item in own.items()):
        values[name].add(repr(value))
    queued = []
    for seed in seeds:
        for label, config in configs.items():
            params = {name: value for name, value in fields[label].items() if len(values[name]) > 1}
            queued.append(Proposal(dataclasses.replace(config, seed=seed), params, label))
    asha = Asha(Scheduler(kind="none"), queued[0].config.epochs)
    return Plan(queued, asha, budget=budget or Budget())
