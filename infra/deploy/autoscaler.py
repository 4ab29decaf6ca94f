"""Asks Ray's autoscaler for nodes, and reads its answer.

Ray does not tell a driver which nodes could be added, so the only way to know is to ask for one.
"""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]
from ray.experimental.internal_kv import internal_kv_get_gcs_client
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from infra.deploy.cluster import Bundle

MOST_ASKED_AT_ONCE = 64
STATUS_KEY = b"__autoscaling_status"
REPORT_SECONDS = 30


class Report(NamedTuple):
    """What the autoscaler last said. It speaks every 5 seconds."""

    serial: float
    declines: bool
    """It has seen the demand, and has no node on the way."""
    failure: str
    """Why a launch failed, in the cloud's words."""
    only_watches: bool = False
    """A cluster started by hand has a monitor that reports like an autoscaler, and adds nothing."""


class Demand:
    """Empty placement groups that only a new node can hold.

    Unlike `request_resources`, they are met in part where the cluster's limit is lower, they leave
    other jobs' requests alone, and they end with the driver, however that ends.
    """

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.groups: list[PlacementGroup] = []
        self.nodes: set[str] = set()

    def ask_for(self, count: int, nodes: Collection[str]) -> None:
        """Room for `count` bundles beyond the live `nodes`."""
        if set(nodes) != self.nodes:  # The groups have filled a new node, which trials now need.
            self.withdraw()
            self.nodes = set(nodes)
        self.withdraw(keep=max(0, count))
        elsewhere = {"ray.io/node-id": f"!in({','.join(nodes)})"}
        while len(self.groups) < min(count, MOST_ASKED_AT_ONCE):
            self.groups.append(placement_group([self.bundle], bundle_label_selector=[elsewhere]))

    def withdraw(self, keep: int = 0) -> None:
        while len(self.groups) > keep:
            remove_placement_group(self.groups.pop())

    def report(self) -> Report | None:
        """Ray has two autoscalers. `ray up` and KubeRay use the second, `ray start` the first."""
        client = internal_kv_get_gcs_client()
        reply = GetClusterStatusReply.FromString(client.get_cluster_status(REPORT_SECONDS))
        if reply.autoscaling_state.ByteSize():
            return self._from_second(reply.autoscaling_state)
        status = json.loads(client.internal_kv_get(STATUS_KEY, None, REPORT_SECONDS) or "{}")
        return self._from_first(status) if "autoscaler_report" in status else None

    def _from_first(self, status: dict[str, Any]) -> Report:
        summary, pending = status["autoscaler_report"], status["load_metrics_report"]["pg_demand"]
        types = summary["node_type_mapping"]
        records = summary["node_availability_summary"]["node_availabilities"].values()
        failures = [r["unavailable_node_information"] for r in records if not r["is_available"]]
        is_seen = any(group["bundles"] == [[self.bundle, 1]] for group, _count in pending)
        is_busy = summary["pending_launches"] or summary["pending_nodes"] or failures
        return Report(
            status["time"],
            declines=is_seen and not is_busy and len(types) <= len(self.nodes),
            failure=failures[0]["description"] if failures else "",
            only_watches=any(f"node_{node}" in types.values() for node in self.nodes),
        )

    def _from_second(self, state: Any) -> Report:
        infeasible = " ".join(gang.details for gang in state.infeasible_gang_resource_requests)
        failures = state.failed_instance_requests
        is_busy = state.pending_instance_requests or state.pending_instances or failures
        return Report(
            state.last_seen_cluster_resource_state_version,
            declines=not is_busy and all(group.id.hex() in infeasible for group in self.groups),
            failure=failures[0].reason if failures else "",
        )
