"""Validation faces side by side: sketch, baseline, winner and real photo."""

import numpy as np
import torch
from PIL import Image, ImageDraw

from hpo.record.study import Study
from hpo.record.trial import BASELINE
from hpo.results.export import load_generators
from hpo.results.leaderboard import in_order
from model.data.dataset import read_splits
from model.data.images import encode_image, grid
from model.errors import InputError
from model.inference.translation import generator_for, translate_pixels
from model.layers.haar import detail_bands
from model.metrics.paired import score_pairs, ssim
from model.pixels import to_signed
from trainables import files

COLUMNS, SIDE, LABEL_WIDTH = 6, 128, 110
MOST_COMPARED = 24  # The worst cases are looked for among this many.


def draw_faces(study: Study) -> dict[str, bytes]:
    validation = read_splits(study.storage.cached(files.IMAGES))["validation"]
    source, _, target = study.config.direction.split("-")
    real = {"sketch": validation.sketches, "photo": validation.photos}
    count = min(validation.pair_count or len(real[source]), MOST_COMPARED)
    rows = {source: real[source][:count]}
    leaders = {trial.number: trial for trial in (*study.trials[:1], *in_order(study)[:1])}
    for trial in leaders.values():
        try:
            generator = generator_for(load_generators(study, trial), study.config.direction)
        except (InputError, FileNotFoundError):  # A running study may have no weights yet.
            continue
        name = BASELINE if trial.label == BASELINE else f"trial {trial.number}"
        rows[name] = leader = translate_pixels(generator, rows[source])
    if len(rows) == 1:
        return {}
    chosen = {"faces": np.arange(count)[:COLUMNS]}
    if validation.pair_count:
        rows[f"real {target}"] = truth = real[target][:count]
        chosen["worst"] = score_pairs(ssim, leader, truth, torch.device("cpu")).argsort()[:COLUMNS]
    sheets = {
        name: _sheet({k: row[picks] for k, row in rows.items()}) for name, picks in chosen.items()
    }
    return sheets | {"edges": _sheet({name: _edges(row[:COLUMNS]) for name, row in rows.items()})}


def _edges(pixels: np.ndarray) -> np.ndarray:
    """The size of the Haar detail bands, dark on white."""
    strength = detail_bands(to_signed(torch.from_numpy(pixels))).norm(dim=1).clamp(max=1)
    return (255 * (1 - strength)).to(torch.uint8)[..., None].expand(-1, -1, -1, 3).numpy()


def _sheet(rows: dict[str, np.ndarray]) -> bytes:
    faces = grid(rows.values())
    faces = faces.resize(
        (faces.width * SIDE * len(rows) // faces.height, SIDE * len(rows)), Image.Resampling.LANCZOS
    )
    sheet = Image.new("RGB", (LABEL_WIDTH + faces.width, faces.height), "white")
    sheet.paste(faces, (LABEL_WIDTH, 0))
    for index, name in enumerate(rows):
        ImageDraw.Draw(sheet).text(
            (4, (index + 0.5) * SIDE), name, "black", anchor="lm", font_size=17
        )
    return encode_image(sheet)
