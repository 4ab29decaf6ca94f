"""A fixed set of changes to test sketches, as another artist, paper or scanner would make them.

They are made by Pillow at the files' own size, and share no code with the training's `restyle`.
"""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageChops, ImageEnhance, ImageFilter

Change = Callable[[Image.Image], Image.Image]


def _on_paper(paper: Image.Image, sketch: Image.Image) -> Image.Image:
    return ImageChops.multiply(sketch, paper.resize(sketch.size).convert("RGB"))


def _grainy(sketch: Image.Image) -> Image.Image:
    fibres = np.random.default_rng(0).normal(215, 12, (96, 96)).clip(0, 255)
    return _on_paper(Image.fromarray(fibres.astype(np.uint8)), sketch)


def _moved(image: Image.Image, zoom: float, right: float, down: float) -> Image.Image:
    width, height = image.size
    edge = max(image.size) // 4
    padded = np.pad(np.asarray(image), ((edge, edge), (edge, edge), (0, 0)), mode="edge")
    x, y = edge + width * (0.5 - right), edge + height * (0.5 - down)
    across, upright = width / 2 / zoom, height / 2 / zoom
    box = x - across, y - upright, x + across, y + upright
    return Image.fromarray(padded).resize(image.size, Image.Resampling.BICUBIC, box)


STYLES: dict[str, Change] = {
    "cream paper": lambda sketch: _on_paper(Image.new("RGB", (1, 1), (235, 220, 185)), sketch),
    "grey paper": lambda sketch: ImageChops.darker(
        sketch, Image.new("RGB", sketch.size, (205,) * 3)
    ),
    "grainy paper": _grainy,
    "uneven light": lambda sketch: _on_paper(
        Image.radial_gradient("L").point(lambda level: 255 - level // 3), sketch
    ),
    "low contrast": lambda sketch: ImageEnhance.Contrast(sketch).enhance(0.5),
    "high contrast": lambda sketch: ImageEnhance.Contrast(sketch).enhance(1.6),
    "thick strokes": lambda sketch: sketch.filter(ImageFilter.MinFilter(3)),
    "thin strokes": lambda sketch: sketch.filter(ImageFilter.MaxFilter(3)),
}
MOVES: dict[str, Change] = {  # The true photo moves with its sketch.
    "shifted": lambda image: _moved(image, 1, 0.03, -0.03),
    "larger": lambda image: _moved(image, 1.07, 0, 0),
    "smaller": lambda image: _moved(image, 0.93, 0, 0),
}
