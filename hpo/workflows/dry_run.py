"""`hpo run --dry-run`: the checks of a real run, and what it would cost, without starting it."""

import math
from pathlib import Path

from hpo.engine.progress import duration
from hpo.engine.ray_engine import RayEngine
from hpo.record.study import open_root
from hpo.search.asha import MOST_PAUSED_A_RUNG
from hpo.search.spending import Spending
from hpo.settings.study_config import StudyConfig
from hpo.workflows.checks import Checked, check
from infra.tracking.location import problem_with, tracking_location
from trainables.measurement import Measurement, measure

PRETRAINED_BYTES = 150 * 2**20
CHECKPOINTS_OF_A_RUNNING_TRIAL = 3


def describe_plan(config: StudyConfig, storage: str | Path) -> dict[str, str]:
    checked, root = check(config, storage), open_root(storage)
    config, plan, data, trials = checked.config, checked.plan, checked.data, checked.ledger.trials
    images = max(len(data.train.sketches), len(data.train.photos))
    with RayEngine(config.resources, root) as engine:
        placement = engine.place()
        model, recognition = plan.models()[-1], config.recognition_in_use
        job = model, recognition, 2 * images, placement.gpus > 0, placement.threads
        (measured,) = engine.call(measure, [job])
        with engine.capacity as capacity:
            slots, may_grow = max(1, capacity.slots(wanted=1)), capacity.may_grow()

    new, rungs = plan.unstarted(trials), plan.asha.rungs
    left = new + sum(not trial.finished for trial in trials)
    most = max(slots, min(left, config.resources.parallel or left)) if may_grow else slots
    epochs, longest = plan.epochs_left(trials)
    tracking = tracking_location(root, config.tracking.uri)
    problem = problem_with(tracking)
    lines = {
        "Study": f"{root.uri}/{config.name}: {len(trials)} trials so far, {new} to start",
        "Data": ", ".join(
            f"{len(s.sketches)} + {len(s.photos)} {name}" for name, s in data.splits.items()
        ),
        "Epochs": f"about {epochs:.0f}: up to {config.epochs} a trial, rungs at {rungs or 'none'}",
        "Workers": f"{slots} at once, each on {placement}"
        + f"; the autoscaler would be asked for {most} (see resources.parallel)" * (most > slots),
        "MLflow": tracking.shown_uri
        + (f" ({problem}; `hpo sync` would fill it in later)" if problem else ""),
    }
    if measured is None:
        return lines | {"Memory": "the heaviest configuration ran out of GPU memory"}
    if measured.gpu_share is not None:
        lines["Memory"] = f"the heaviest configuration needs {measured.gpu_share:.0%} of a GPU's"
    an_epoch = _seconds_an_epoch(checked, measured, images)
    spending = Spending(plan.budget, trials)
    spending.charge_for(placement.gpus)
    if (affordable := spending.epochs_left(an_epoch, slots)) < epochs:
        lines["Epochs"] = f"the budget allows about {affordable:.0f} of {lines['Epochs']}"
        epochs, longest = affordable, min(longest, spending.epochs_left(an_epoch, 1))
    slowest, fastest = (duration(max(epochs / n, longest) * an_epoch) for n in (slots, most))
    return lines | {
        "Time": f"about {slowest}, at {an_epoch:.1f} s an epoch"
        + f"; {fastest} with {most} at once" * (most > slots),
        "Checkpoints": f"{measured.checkpoint_bytes / 2**20:.1f} MiB a trial, "
        f"every {config.checkpoint_minutes:g} minutes and at pauses",
        "Disk": f"up to about {_disk_bytes(checked, measured, most) / 2**30:.2f} GiB",
    }


def _seconds_an_epoch(checked: Checked, measured: Measurement, images: int) -> float:
    config, validation = checked.config, checked.data.validation
    scored_images = max(len(validation.sketches), len(validation.photos))
    scoring = measured.scoring_seconds * scored_images * len(config.scored_epochs) / config.epochs
    return measured.step_seconds * math.ceil(images / config.base.batch_size) + scoring


def _disk_bytes(checked: Checked, measured: Measurement, at_once: int) -> int:
    plan, trials = checked.plan, checked.ledger.trials
    total = len(trials) + plan.unstarted(trials)
    running = min(total, at_once)
    pauses = len(plan.asha.rungs) if plan.asha.settings.kind == "promotion" else 0
    paused = min(total - running, MOST_PAUSED_A_RUNG * pauses)
    kept = min(total, checked.config.keep + 1) if plan.space else total
    return (
        (CHECKPOINTS_OF_A_RUNNING_TRIAL * running + paused) * measured.checkpoint_bytes
        + (running + paused + kept) * measured.weights_bytes
        + sum(s.sketches.nbytes + s.photos.nbytes for s in checked.data.splits.values())
        + PRETRAINED_BYTES
    )
