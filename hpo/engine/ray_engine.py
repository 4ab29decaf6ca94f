"""The Ray side of a command."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from hpo.engine.trials import Assign
from hpo.record.trial import Trial
from hpo.search.director import Director
from hpo.search.plan import Plan
from hpo.settings.study_config import StudyConfig
from infra.environment import is_embedded
from infra.storage import Storage
from trainables.inputs import StudyInputs
from trainables.messages import Assignment

if TYPE_CHECKING:
    from hpo.engine.placement import Placement

logger = logging.getLogger(__name__)


class RayEngine(contextlib.ExitStack):
    """Ray, started when there first is work for it, and left at the end of the block."""

    def __init__(
        self, config: StudyConfig, root: Storage, plan: Plan, origin: dict[str, Any]
    ) -> None:
        super().__init__()
        self.config, self.root, self.plan, self.origin = config, root, plan, origin
        self.placement: Placement | None = None

    def place(self, trials: list[Trial]) -> "Placement":
        """Decides once what each trial gets. `trials` are those that the study has so far."""
        from hpo.engine.placement import place
        from hpo.engine.user_code import ship_user_methods
        from infra.deploy import cluster

        if self.placement is None:
            self.enter_context(cluster.connected())
            ship_user_methods()
            counts = self.origin["data"]["splits"]["train"]
            images = counts["sketches"] + counts["photos"]
            left = self.plan.unstarted(trials) + sum(not trial.finished for trial in trials)
            self.placement = place(self.config, self.plan.models()[-1], images, left)
            if not is_embedded():
                cluster.check_storage_from_nodes(
                    self.root, self.placement.cpus, self.placement.gpus
                )
        return self.placement

    def run(self, director: Director, assign: Assign) -> None:
        from hpo.engine.tune_adapter import run_tuner
        from trainables.trainable import StudyTrainable

        placement = self.place(director.ledger.trials)
        director.gpus_a_trial = placement.gpus
        logger.info(
            "Up to %d trials at once, each on %g CPU and %g GPU",
            placement.slots(),
            placement.cpus,
            placement.gpus,
        )

        def placed(trial: Trial) -> Assignment:
            assignment = assign(trial)
            return dataclasses.replace(assignment, inputs=placement.applied_to(assignment.inputs))

        resources = {"cpu": placement.cpus, "gpu": placement.gpus}
        run_tuner(director, placed, StudyTrainable, resources, placement.slots)

    def map(
        self, function: Callable[..., Any], inputs: StudyInputs, jobs: list[tuple[Any, ...]]
    ) -> Iterator[Any]:
        """Yields `function(inputs, *job)` for each job in turn, run on workers like a trial."""
        from infra.deploy import cluster

        placement = self.place([])
        answers = [placement.start_task(function, placement.applied_to(inputs), *j) for j in jobs]
        return map(cluster.wait_for, answers)
