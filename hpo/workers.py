"""The Ray side of a command."""

import contextlib
import dataclasses
import logging
from typing import TYPE_CHECKING, Any

from hpo.config import StudyConfig
from hpo.execution import Assign, carry_out
from hpo.search.director import Director
from hpo.search.plan import Plan
from hpo.study import Study
from hpo.trial import Trial
from infra import stopping
from infra.environment import is_embedded
from infra.storage import Storage
from trainables.messages import StudyInputs

if TYPE_CHECKING:
    from hpo.placement import Placement

logger = logging.getLogger(__name__)


class Workers:
    """Ray, started when there first is work for it."""

    def __init__(self, config: StudyConfig, root: Storage, stack: contextlib.ExitStack) -> None:
        self.config, self.root, self.stack = config, root, stack
        self.placement: Placement | None = None

    def start(self, plan: Plan, origin: dict[str, Any], trials: list[Trial]) -> "Placement":
        from hpo.placement import place
        from infra import cluster

        if self.placement is None:
            self.stack.enter_context(cluster.connected())
            self.stack.enter_context(stopping.stop_between_writes())  # Ray has just set its own.
            counts = origin["data"]["splits"]["train"]
            images = counts["sketches"] + counts["photos"]
            left = plan.unstarted(trials) + sum(not trial.finished for trial in trials)
            self.placement = place(self.config, plan.models()[-1], images, left)
            if not is_embedded():
                cluster.check_storage_from_nodes(
                    self.root, self.placement.cpus, self.placement.gpus
                )
        return self.placement

    def carry_out(self, study: Study, plan: Plan, inputs: StudyInputs, keep: int | None) -> None:
        def engine(director: Director, assign: Assign) -> None:
            from hpo.tuning import run_on_ray
            from trainables.trainable import HECycleGANTrainable

            placement = self.start(plan, study.origin, study.trials)
            director.gpus_a_trial = placement.gpus
            logger.info(
                "Up to %d trials at once, each on %g CPU and %g GPU",
                placement.slots(),
                placement.cpus,
                placement.gpus,
            )
            run_on_ray(
                director,
                lambda trial: dataclasses.replace(
                    assign(trial), inputs=placement.applied_to(inputs)
                ),
                HECycleGANTrainable,
                {"cpu": placement.cpus, "gpu": placement.gpus},
                placement.slots,
            )

        carry_out(study, Director(study.ledger, plan), inputs, keep, engine)
