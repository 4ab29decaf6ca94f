"""Synthetic faces, each drawn once as a photo and once as a sketch. They show nobody."""

import random
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter

CANVAS, SIZE = 256, 128
Colour = tuple[int, int, int]


def write_demo(folder: Path, train: int = 44, test: int = 20) -> None:
    for number in range(train + test):
        split = "train" if number < train else "test"
        for domain in "sketches", "photos":
            path = folder / split / domain / f"synthetic-{number:03}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            draw_face(number, as_sketch=domain == "sketches").save(path, compress_level=1)


def draw_face(number: int, as_sketch: bool) -> Image.Image:
    between = random.Random(number).uniform
    half_width, half_height = between(56, 74), between(76, 92)
    eye_gap, eye_y, eye_height = between(23, 32), between(120, 132), between(4, 8)
    mouth_y, mouth_width, nose = between(180, 192), between(15, 27), between(7, 13)
    fringe, hair_length, brow_tilt = between(72, 102), between(150, 250), between(-4, 5)
    tan, hair_shade, shirt_hue = between(0, 1), between(0, 1) ** 2, between(0, 1)
    skin = _mix((244, 208, 182), (150, 100, 70), tan)
    hair = _mix((24, 20, 22), (150, 105, 55), hair_shade)

    canvas = Image.new("RGB", (CANVAS, CANVAS), "white" if as_sketch else (96, 150, 196))
    pen, middle = ImageDraw.Draw(canvas), CANVAS / 2

    def oval(x: float, y: float, rx: float, ry: float, colour: Colour, paper: int = 252) -> None:
        box = (x - rx, y - ry, x + rx, y + ry)
        if as_sketch:
            pen.ellipse(box, (paper, paper, paper), outline=(60, 60, 60), width=2)
        else:
            pen.ellipse(box, colour)

    def stroke(points: list[tuple[float, float]], colour: Colour, width: int) -> None:
        pen.line(points, (70, 70, 70) if as_sketch else colour, width, joint="curve")

    hair_paper = round(70 + 120 * hair_shade)
    oval(middle, 20 + hair_length / 2, half_width + 14, hair_length / 2, hair, hair_paper)
    oval(middle, 274, 108, 48, _mix((160, 50, 60), (40, 70, 110), shirt_hue), 225)
    oval(middle, 216, 30, 34, _mix(skin, (0, 0, 0), 0.18), 235)
    oval(middle, 134, half_width, half_height, skin)
    oval(middle, (34 + fringe) / 2, half_width - 4, (fringe - 34) / 2, hair, hair_paper)
    for side in -1, 1:
        x = middle + side * eye_gap
        oval(x, eye_y, 13, eye_height, (240, 238, 235))
        oval(x, eye_y, 5, min(5, eye_height), (50, 34, 26), 40)
        stroke([(x - side * 12, eye_y - 15), (x + side * 15, eye_y - 15 - brow_tilt)], hair, 4)
    nostrils = [
        (middle - nose, mouth_y - 26),
        (middle, mouth_y - 21),
        (middle + nose, mouth_y - 26),
    ]
    stroke(nostrils, _mix(skin, (60, 20, 10), 0.45), 3)
    oval(middle, mouth_y, mouth_width, 7, _mix(skin, (170, 50, 60), 0.6), 205)

    if not as_sketch:
        light = Image.radial_gradient("L").point(lambda level: level // 3)
        canvas = Image.composite(Image.new("RGB", canvas.size), canvas, light)
        canvas = canvas.filter(ImageFilter.GaussianBlur(1.2))
    return canvas.resize((SIZE, SIZE), Image.Resampling.LANCZOS)


def _mix(first: Colour, second: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(first, second, strict=True))
    return red, green, blue
