"""Validation faces side by side: the input, the baseline, the winner and the real image."""

import logging

import numpy as np
import torch
from PIL import Image, ImageDraw

from hpo.record.study import Study
from hpo.record.trial import BASELINE
from hpo.results.leaderboard import in_order
from hpo.results.trained import load_generators
from model.data.dataset import read_splits
from model.data.images import encode_image, grid
from model.domains import given_and_wanted
from model.errors import Diverged, InputError
from model.inference.translation import generator_for, translate_pixels
from model.layers.haar import detail_bands
from model.metrics.paired import score_pairs, ssim
from model.pixels import to_signed
from trainables import files

logger = logging.getLogger(__name__)

FACES, FACE_WIDTH, HEADING_HEIGHT, FONT_SIZE = 6, 128, 32, 20
FACES_IN_MLFLOW = 3  # It shows a picture as a small square.
MOST_COMPARED = 24  # The worst cases are looked for among this many.


def draw_faces(study: Study) -> dict[str, bytes]:
    direction, best = study.config.direction, study.best
    try:
        validation = read_splits(study.storage.cached(files.IMAGES))["validation"]
    except (InputError, FileNotFoundError) as error:
        logger.warning("The report shows no faces: %s", error)
        return {}
    given, wanted = given_and_wanted(direction, validation.sketches, validation.photos)
    given_name, wanted_name = given_and_wanted(direction, "sketch", "photo")
    count = min(validation.pair_count or len(given), MOST_COMPARED)
    columns = {given_name: given[:count]}
    for trial in {t.number: t for t in (*study.trials[:1], *in_order(study)[:1])}.values():
        name = "winner" if best and best.number == trial.number else f"trial {trial.number}"
        name = BASELINE if trial.label == BASELINE else name
        try:
            generator = generator_for(load_generators(study, trial), direction)
            columns[name] = leader = translate_pixels(generator, given[:count])
        except (InputError, FileNotFoundError, Diverged) as error:
            if trial.state == "completed":  # Another may have no weights yet.
                logger.warning("The report shows no faces of trial %d: %s", trial.number, error)
    if len(columns) == 1:
        return {}
    chosen = {"faces": np.arange(count)[:FACES], "winner": np.arange(count)[:FACES_IN_MLFLOW]}
    if validation.pair_count:
        columns[f"real {wanted_name}"] = real = wanted[:count]
        chosen["worst"] = score_pairs(ssim, leader, real, torch.device("cpu")).argsort()[:FACES]
    sheets = {
        name: _sheet({heading: column[picks] for heading, column in columns.items()})
        for name, picks in chosen.items()
    }
    return sheets | {"edges": _sheet({k: _edges(column[:FACES]) for k, column in columns.items()})}


def _edges(pixels: np.ndarray) -> np.ndarray:
    """The size of the Haar detail bands, dark on white."""
    strength = detail_bands(to_signed(torch.from_numpy(pixels))).norm(dim=1).clamp(max=1)
    return (255 * (1 - strength)).to(torch.uint8)[..., None].expand(-1, -1, -1, 3).numpy()


def _sheet(columns: dict[str, np.ndarray]) -> bytes:
    """A face a row, so that the sheet is narrow enough for a phone."""
    faces, width = grid(zip(*columns.values(), strict=True)), FACE_WIDTH * len(columns)
    faces = faces.resize((width, faces.height * width // faces.width), Image.Resampling.LANCZOS)
    sheet = Image.new("RGB", (width, HEADING_HEIGHT + faces.height), "white")
    sheet.paste(faces, (0, HEADING_HEIGHT))
    for index, heading in enumerate(columns):
        middle = (index + 0.5) * FACE_WIDTH, HEADING_HEIGHT / 2
        ImageDraw.Draw(sheet).text(middle, heading, "black", anchor="mm", font_size=FONT_SIZE)
    return encode_image(sheet)
