"""What each trial gets of the cluster. What no node can ever give is refused."""

import dataclasses
import logging
import math
import time
from dataclasses import dataclass

from hpo.engine.waiting import Wait
from hpo.settings.resources import Resources
from infra import stopping
from infra.deploy import cluster
from infra.deploy.autoscaler import Demand
from infra.errors import InfraError
from trainables.inputs import StudyInputs

logger = logging.getLogger(__name__)

WORKER_BYTES = 1.25 * 2**30  # PyTorch, Inception and a small model.
# A launch may first show in the report after the one that shows the demand.
REPORTS_THAT_DECLINE = 2
# KubeRay's autoscaler starts after the head. With `ray start --no-monitor` there is none.
FIRST_REPORT_SECONDS = 60


@dataclass(frozen=True)
class Placement:
    cpus: float
    gpus: float

    def __str__(self) -> str:
        return f"{self.cpus:g} CPU and {self.gpus:g} GPU"

    @property
    def bundle(self) -> cluster.Bundle:
        return {"CPU": self.cpus} | ({"GPU": self.gpus} if self.gpus else {})

    @property
    def threads(self) -> int:
        return max(1, int(self.cpus))

    def applied_to(self, inputs: StudyInputs) -> StudyInputs:
        return dataclasses.replace(inputs, on_gpu=self.gpus > 0, threads=self.threads)

    def slots_on(self, node: cluster.Node) -> int:
        """How many such trials the node holds."""
        has = node.resources
        limits = [math.floor(has.get("CPU", 0) / self.cpus)]
        if "memory" in has:  # A laptop may have more cores than it has memory for.
            limits.append(max(1, int(has["memory"] // WORKER_BYTES)))
        if self.gpus:  # Fractions do not span cards.
            limits.append(int(has.get("GPU", 0)) * math.floor(1 / self.gpus))
        return min(limits)


def choose_placement(resources: Resources, may_grow: bool) -> Placement:
    """Returns once a node has room for it. `may_grow` is false for a Ray of our own."""

    def is_offered(placement: Placement) -> bool:
        if any(map(placement.slots_on, cluster.live_nodes())):
            return True
        return may_grow and _autoscaler_adds(placement, resources.wait_minutes)

    wanted = Placement(resources.cpus, 1 if resources.gpus == "auto" else resources.gpus)
    if is_offered(wanted):
        return wanted
    # Where only cores are short, `auto` must not give up the GPU for them.
    if resources.gpus == "auto" and not (wanted.cpus > 1 and is_offered(Placement(1, 1))):
        wanted = Placement(resources.cpus, 0)
        if is_offered(wanted):
            logger.info("Ray has no GPU to offer, so trials train on the CPU")
            return wanted
    raise InfraError(_refusal(wanted, may_grow))


def _autoscaler_adds(placement: Placement, minutes: float) -> bool:
    demand, wait = Demand(placement.bundle), Wait(placement, minutes)
    started, declined = time.monotonic(), set[float]()
    try:
        while not any(map(placement.slots_on, nodes := cluster.live_nodes())):
            demand.ask_for(1, [node.id for node in nodes])
            report = demand.report()
            if report is None:
                if time.monotonic() - started > FIRST_REPORT_SECONDS:
                    return False
            else:
                declined = declined | {report.serial} if report.declines else set()
                if report.only_watches or len(declined) >= REPORTS_THAT_DECLINE:
                    return False
            wait.go_on(report.failure if report else "")
            stopping.sleep(0.5)
    finally:
        demand.withdraw()
    return True


def _refusal(wanted: Placement, may_grow: bool) -> str:
    nodes = cluster.live_nodes()
    most = Placement(*(max(n.resources.get(kind, 0) for n in nodes) for kind in ("CPU", "GPU")))
    offer = f"this machine has {most}"
    if may_grow:
        offer = f"the cluster's nodes have at most {most}, and no autoscaler adds a larger one"
    return (
        f"a trial needs {wanted}, and {offer}; lower resources.gpus or resources.cpus, "
        "as in --set resources.gpus=0"
    )
