"""All scores of a set of generated images against real ones."""

from pathlib import Path
from typing import Any

from model import pretrained
from model.data.folders import image_files, read_resized
from model.data.pairing import pair_by_name
from model.errors import InputError
from model.metrics.distances import frechet_distance, kernel_distance
from model.metrics.evaluator import PAIRED_SCORES, Evaluator
from model.size import Size
from model.training.precision import best_device


def evaluate_folders(generated: Path, real: Path, size: Size, weights_name: str) -> dict[str, Any]:
    files = image_files(generated), image_files(real)
    for folder, found in zip((generated, real), files, strict=True):
        if len(found) < 2:
            raise InputError(f"too few images: {folder} has {len(found)}, and FID needs 2 or more")
    pairs = pair_by_name(*files)
    pixels = [read_resized(found, size) for found in files]
    rows = [{path: row for row, path in enumerate(found)} for found in files]
    partners = [pixels[side][[rows[side][pair[side]] for pair in pairs]] for side in (0, 1)]

    weights = pretrained.weights_file(weights_name)
    evaluator = Evaluator(weights_name, best_device())
    counts = {"generated": len(files[0]), "real": len(files[1]), "pairs": len(pairs)}
    features = [evaluator.inception(images) for images in pixels]
    (found,) = evaluator.against_partners(partners[1], partners[:1])
    return {
        "fid": frechet_distance(*features),
        "kid": kernel_distance(*features),
        **{name: float(found[name].mean()) if pairs else None for name in PAIRED_SCORES},
        "protocol": pretrained.protocol(weights_name, weights, size, **counts),
    }
