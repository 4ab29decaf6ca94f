"""Follows the nodes as they come and go, and asks the autoscaler for those that are missing."""

import time

from hpo.engine.placement import Placement
from hpo.engine.waiting import NoNode, Wait
from hpo.settings.resources import Resources
from infra.deploy import cluster
from infra.deploy.autoscaler import Demand
from infra.deploy.storage_check import StorageCheck
from infra.storage import Storage

# A worker's start, or a new node's check, takes a while that is not worth a message.
START_SECONDS = 60


class Capacity:
    def __init__(
        self, placement: Placement, resources: Resources, storage: Storage, is_local: bool
    ) -> None:
        self.placement, self.resources, self.is_local = placement, resources, is_local
        self.demand, self.check = Demand(placement.bundle), StorageCheck(storage)
        self.wait: Wait | None = None
        self.last_work = time.monotonic()

    def slots(self, wanted: int, is_starved: bool = False) -> int:
        """How many trials or tasks may run now. Call it every second or so while any are wanted.

        `is_starved` says that work was handed to Ray and none of it runs, as when other jobs
        hold the nodes.
        """
        nodes = cluster.live_nodes()
        fitting = [node for node in nodes if self.placement.slots_on(node)]
        if self.is_local:
            if not (usable := fitting):
                raise NoNode("Ray has died on this machine. The same command resumes")
        else:
            missing = self._at_most(wanted) - sum(map(self.placement.slots_on, fitting))
            self.demand.ask_for(missing, [node.id for node in nodes])
            usable = self.check.passing(fitting)
        slots = self._at_most(sum(map(self.placement.slots_on, usable)))

        if slots and not is_starved:
            self.last_work = time.monotonic()
        if not wanted or (fitting and time.monotonic() - self.last_work < START_SECONDS):
            self.wait = None
        else:
            self.wait = self.wait or Wait(self.placement, self.resources.wait_minutes)
            report = None if self.is_local else self.demand.report()
            self.wait.go_on(report.failure if report else "")
        return slots

    def may_grow(self) -> bool:
        report = None if self.is_local else self.demand.report()
        return report is not None and not report.only_watches

    def __enter__(self) -> Capacity:
        self.wait, self.last_work = None, time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        """Nothing holds a node after this, so the autoscaler lets the idle ones go."""
        self.demand.withdraw()

    def _at_most(self, count: int) -> int:
        return min(count, self.resources.parallel or count)
