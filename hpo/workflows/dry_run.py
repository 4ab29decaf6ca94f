"""`hpo run --dry-run`: the checks of a real run, and what it would cost, without starting it."""

import math
from pathlib import Path

from hpo.engine.placement import measure_on_worker
from hpo.engine.progress import duration
from hpo.engine.ray_engine import RayEngine
from hpo.record.study import open_root
from hpo.search.asha import MOST_PAUSED_A_RUNG
from hpo.settings.study_config import StudyConfig
from hpo.workflows.checks import check
from infra.deploy import cluster
from infra.errors import redact
from infra.tracking.location import answers, tracking_location
from trainables.measurement import scoring_seconds_an_image

PRETRAINED_BYTES = 150 * 2**20


def describe_plan(config: StudyConfig, storage: str | Path) -> dict[str, str]:
    checked, root = check(config, storage), open_root(storage)
    plan, data, trials = checked.plan, checked.data, checked.ledger.trials
    images = max(len(data.train.sketches), len(data.train.photos))
    with RayEngine(config, root, plan, checked.origin) as engine:
        placement = engine.place(trials)
        slots, measured = (
            placement.slots(),
            measure_on_worker(placement, config, plan.models()[-1], 2 * images),
        )
        task = placement.start_task(scoring_seconds_an_image, placement.gpus > 0, placement.threads)
        an_image = cluster.wait_for(task)

    scoring = an_image * len(data.validation.sketches) * len(config.scored_epochs) / config.epochs
    an_epoch = measured.step_seconds * math.ceil(images / config.base.batch_size) + scoring
    epochs, longest = plan.epochs_left(trials)
    seconds = max(epochs / slots, longest) * an_epoch
    new, rungs = plan.unstarted(trials), plan.asha.rungs
    paused = MOST_PAUSED_A_RUNG * len(rungs) if plan.asha.settings.kind == "promotion" else 0
    unfinished = min(new + len(trials), slots + paused)
    kept = min(new + len(trials), config.keep + 1) if plan.space else new + len(trials)
    disk = (unfinished + 2 * slots) * measured.checkpoint_bytes + (
        unfinished + kept
    ) * measured.weights_bytes
    disk += PRETRAINED_BYTES + sum(
        s.sketches.nbytes + s.photos.nbytes for s in data.splits.values()
    )
    tracking = tracking_location(root, config.tracking.uri)
    return {
        "Study": f"{root.uri}/{config.name}: {len(trials)} trials so far, {new} to start",
        "Data": ", ".join(
            f"{len(s.sketches)} + {len(s.photos)} {name}" for name, s in data.splits.items()
        ),
        "Epochs": f"about {epochs:.0f}: up to {config.epochs} a trial, rungs at {rungs or 'none'}",
        "Workers": f"{slots} at once, each on {placement.cpus:g} CPU and {placement.gpus:g} GPU",
        "MLflow": redact(tracking.uri)
        + ("" if answers(tracking) else " (down; it would catch up later)"),
        "Time": f"about {duration(seconds)}, at {an_epoch:.1f} s an epoch",
        "Disk": f"up to about {disk / 2**30:.2f} GiB",
    }
