"""`hpo compare`: scores exports, studies and folders on one test set, for a paper."""

import itertools
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hpo.record.pretrained_store import local_weights
from hpo.record.study import DEFAULT_STORAGE, open_root
from hpo.results import comparison
from hpo.results.comparison_figure import draw_figure
from hpo.results.score_table import per_image_csv
from hpo.workflows.compare_entries import Entry, ModelEntry, open_entry
from hpo.workflows.compare_images import ComparedImages, seeds_of
from hpo.workflows.data import opened_test_files
from hpo.workflows.study_data import announce
from hpo.workflows.test_set import people_of
from model import pretrained
from model.data.dataset import Dataset
from model.data.seen import already_seen
from model.domains import given_and_wanted
from model.errors import InputError
from model.method import Direction
from model.metrics.evaluation import files_protocol, measure_in_parts
from model.metrics.evaluator import Evaluator
from model.metrics.protocol import checked_size
from model.metrics.set_scores import per_image, set_scores
from model.size import Size
from model.training.precision import best_device, full_precision

logger = logging.getLogger(__name__)

MOST_ENTRIES = 30


@full_precision()
def compare(
    entries: Mapping[str, str | Path],
    data: str | Path,
    to: str | Path,
    *,
    storage: str | Path = DEFAULT_STORAGE,
    size: Size | str = 256,
    direction: Direction | None = None,
    faces: Sequence[str] | None = None,
    fid_weights: str = pretrained.INCEPTION,
    align: bool | None = None,
    allow_seen: bool = False,
    force: bool = False,
) -> dict[str, Any]:
    """Returns what `--json` prints. Every entry is tested against the first."""
    size, device = checked_size(size), best_device()
    if not 1 <= len(entries) <= MOST_ENTRIES:
        raise InputError(f"there are {len(entries)} entries; compare takes 1 to {MOST_ENTRIES}")
    comparison.check_replaceable(to, force)
    opened = {name: open_entry(str(place), storage, device) for name, place in entries.items()}
    models = {name: entry for name, entry in opened.items() if isinstance(entry, ModelEntry)}
    direction = direction or _shared(models, "--direction", lambda m: m.direction)
    if align is None:
        align = _shared(models, "--align or --no-align", lambda m: m.data.get("aligned") or None)
    with opened_test_files(str(data), align=align) as dataset:
        images = ComparedImages(opened, dataset, direction or "sketch-to-photo", size)
        notes = {name: _notes(name, entry, dataset, allow_seen) for name, entry in opened.items()}
        announce(dataset)
        pictures = [images.pictures(row) for row in images.rows_of(faces)]
        root, pair_count = open_root(storage), dataset.test.pair_count
        counts = {"generated": len(images.given), "real": len(images.wanted), "pairs": pair_count}
        protocol = files_protocol(fid_weights, local_weights(root, fid_weights), size, **counts)
        evaluator = Evaluator(fid_weights, device, lambda name: local_weights(root, name))
        measured, real = measure_in_parts(
            evaluator, images.read, max(counts.values()), pair_count, size
        )

    people, sets = people_of(dataset.test, images.direction), iter(measured)
    runs, by_image = {}, {}
    for name, entry in opened.items():
        seeds = list(itertools.islice(sets, seeds_of(entry)))
        runs[name] = [set_scores(measures, real, people) for measures in seeds]
        by_image[name] = {k: np.mean([s[k] for s in seeds], 0) for k in per_image(seeds[0])}
    protocol |= {"direction": images.direction, "aligned": dataset.aligned}
    result = json.loads(json.dumps(comparison.as_json(protocol, runs, notes)))
    given, wanted = given_and_wanted(images.direction, "sketch", "photo")
    labels = [given.capitalize(), *map(comparison.marked_name, result["rows"]), f"Real {wanted}"]
    contents = comparison.text_files(result) | draw_figure(labels, pictures)
    comparison.write(to, contents | {"per-image.csv": per_image_csv(images.names, by_image)}, force)
    return result


def _shared(
    models: Mapping[str, ModelEntry], option: str, setting: Callable[[ModelEntry], Any]
) -> Any:
    """None without models."""
    names = {setting(model): name for name, model in models.items()}
    if len(names) > 1:
        raise InputError(f"{' and '.join(names.values())} were trained differently; give {option}")
    return next(iter(names), None)


def _notes(name: str, entry: Entry, data: Dataset, allow_seen: bool) -> dict[str, Any]:
    """`seen_test_images` is None where that cannot be known."""
    logger.info("%s is %s", name, entry.source)
    count = None
    if isinstance(entry, ModelEntry):
        seen = already_seen(entry.data, data)
        if seen and seen.test and not allow_seen:
            raise InputError(
                f"{name} was trained or validated on the people in {len(seen.test)} of the test "
                f"images ({', '.join(seen.test[:3])}); give other --data, or --allow-seen to "
                "score it and mark its row"
            )
        if seen and (seen.test or seen.complete):
            count = len(seen.test)
        else:
            logger.warning(
                "%s does not record whom it was trained on, and may have seen the test people", name
            )
    return {
        "source": entry.source,
        "is_model": isinstance(entry, ModelEntry),
        "seen_test_images": count,
    }
