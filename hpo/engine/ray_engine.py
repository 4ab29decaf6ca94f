"""The Ray side of a command: its trials, and its tasks such as test scoring."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from hpo.engine.trials import Assign
from hpo.record.trial import Trial
from hpo.search.director import Director
from hpo.settings.resources import Resources
from infra import stopping
from infra.storage import Storage
from trainables.inputs import StudyInputs
from trainables.messages import Assignment

if TYPE_CHECKING:
    from hpo.engine.capacity import Capacity
    from hpo.engine.placement import Placement


class RayEngine(contextlib.ExitStack):
    """Ray, imported and started when there first is work for it, and left after the block."""

    def __init__(self, resources: Resources, root: Storage) -> None:
        super().__init__()
        self.resources, self.root = resources, root

    @functools.cached_property
    def capacity(self) -> Capacity:
        from hpo.engine.capacity import Capacity
        from hpo.engine.placement import choose_placement
        from hpo.engine.user_code import ship_user_methods
        from infra.deploy import cluster

        is_local = self.enter_context(cluster.connected())
        ship_user_methods()
        placement = choose_placement(self.resources, may_grow=not is_local)
        capacity = Capacity(placement, self.resources, self.root, is_local)
        self.callback(capacity.check.close)
        return capacity

    def place(self) -> Placement:
        """Returns once a node has room for a trial and sees the storage."""
        with self.capacity as capacity:
            while not capacity.slots(wanted=1):
                stopping.sleep(0.2)
        return capacity.placement

    def run(self, director: Director, assign: Assign) -> None:
        from hpo.engine.tune_adapter import run_tuner
        from trainables.trainable import StudyTrainable

        placement = self.capacity.placement
        director.spending.charge_for(placement.gpus)

        def placed(trial: Trial) -> Assignment:
            assignment = assign(trial)
            return dataclasses.replace(assignment, inputs=placement.applied_to(assignment.inputs))

        with self.capacity as capacity:
            run_tuner(director, placed, StudyTrainable, placement, capacity.slots)

    def map(
        self, function: Callable[..., Any], inputs: StudyInputs, jobs: list[tuple[Any, ...]]
    ) -> Iterator[Any]:
        """Yields `function(inputs, *job)` for each job in turn, run on workers like a trial."""
        inputs = self.capacity.placement.applied_to(inputs)
        return self.call(function, [(inputs, *job) for job in jobs])

    def call(self, function: Callable[..., Any], jobs: list[tuple[Any, ...]]) -> Iterator[Any]:
        """Yields `function(*job)` for each job in turn, each with a trial's resources."""
        from hpo.engine.tasks import run_tasks

        answers = run_tasks(function, jobs, self.capacity)
        self.callback(answers.close)  # Withdraws its demand while Ray is still there.
        return answers
