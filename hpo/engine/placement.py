"""Decides what each trial gets of the cluster, and refuses what can never be placed."""

import dataclasses
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray

from hpo.settings.study_config import StudyConfig
from infra.deploy import cluster
from infra.environment import is_embedded
from infra.errors import InfraError
from model.method import Method
from trainables.inputs import StudyInputs
from trainables.measurement import Measurement, measure

logger = logging.getLogger(__name__)

PACKINGS = (4, 2, 1)
USABLE_GPU_MEMORY = 0.85


@dataclass(frozen=True)
class Placement:
    cpus: float
    gpus: float
    threads: int
    most_at_once: int | None

    def slots(self) -> int:
        fit = sum(
            cluster.trials_that_fit(node, self.cpus, self.gpus) for node in cluster.node_resources()
        )
        return min(fit, self.most_at_once or fit)

    def applied_to(self, inputs: StudyInputs) -> StudyInputs:
        return dataclasses.replace(inputs, on_gpu=self.gpus > 0, threads=self.threads)

    def start_task(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """On a worker with a trial's resources."""
        return ray.remote(num_cpus=self.cpus, num_gpus=self.gpus, **options)(function).remote(
            *arguments
        )


def trials_a_card(gpu_share: float, cpus_a_card: float, trials_wanted: float) -> int:
    """The most that fit in memory, have a core each, and are there to be run."""
    fitting = (n for n in PACKINGS if n * gpu_share <= USABLE_GPU_MEMORY)
    return next((n for n in fitting if n <= cpus_a_card and n / 2 < trials_wanted), 1)


def place(config: StudyConfig, heaviest: Method, image_count: int, trials: int) -> Placement:
    resources, nodes = config.resources, cluster.node_resources()
    gpu_nodes = [node for node in nodes if node.get("GPU")]
    gpus = float(bool(gpu_nodes)) if resources.gpus == "auto" else resources.gpus
    placement = Placement(resources.cpus, gpus, resources.threads, resources.parallel)
    if not placement.slots():
        where = "this machine has" if is_embedded() else "the cluster's nodes have at most"
        most = {
            kind: max((node.get(kind, 0) for node in nodes), default=0) for kind in ("CPU", "GPU")
        }
        raise InfraError(
            f"a trial needs {resources.cpus:g} CPU and {gpus:g} GPU, and {where} "
            f"{most['CPU']:g} CPU and {most['GPU']:g} GPU; lower resources.gpus or "
            "resources.cpus, as in --set resources.gpus=0"
        )
    if resources.gpus != "auto" or not gpu_nodes:
        return placement
    share = measure_on_worker(placement, config, heaviest, image_count).gpu_share
    cpus_a_card = min(node.get("CPU", 0) / node["GPU"] for node in gpu_nodes) / resources.cpus
    wanted = min(trials, resources.parallel or trials) / sum(node["GPU"] for node in gpu_nodes)
    packing = trials_a_card(share, cpus_a_card, wanted)
    logger.info("A trial needs %.0f%% of a GPU's memory; running %d a card", 100 * share, packing)
    return dataclasses.replace(placement, gpus=1 / packing)


def measure_on_worker(
    placement: Placement, config: StudyConfig, model: Method, image_count: int
) -> Measurement:
    arguments = model, config.recognition_in_use, image_count, placement.gpus > 0, placement.threads
    # The process exits after one call, which frees the card.
    measured = cluster.wait_for(placement.start_task(measure, *arguments, max_calls=1))
    if placement.gpus and measured.device != "cuda":
        logger.warning("Ray lists a GPU that the worker's PyTorch cannot use; it will train on CPU")
    return measured
