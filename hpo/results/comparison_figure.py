"""The figure of `hpo compare`: a row for each test face, and a column for each method."""

import io
import textwrap
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure
from PIL import Image

COLUMN, GAP, LINE = 1.0, 0.03, 0.15  # Inches.
LABEL_CHARACTERS, FONT_POINTS, DOTS_PER_INCH = 15, 8, 300


def draw_figure(labels: Sequence[str], rows: Sequence[Sequence[Image.Image]]) -> dict[str, bytes]:
    """No picture is stretched: all are equally wide, and a row is as high as its highest."""
    titles = [textwrap.wrap(label, LABEL_CHARACTERS) for label in labels[: max(map(len, rows))]]
    heights = [COLUMN * min(2, max(image.height / image.width for image in row)) for row in rows]
    top = sum(heights) + GAP * len(rows)
    width, height = len(titles) * (COLUMN + GAP) + GAP, top + LINE * max(map(len, titles)) + 2 * GAP
    figure = Figure((width, height))
    for column, lines in enumerate(titles):
        centre = (GAP + column * (COLUMN + GAP) + COLUMN / 2) / width
        style = {"ha": "center", "va": "bottom", "size": FONT_POINTS, "parse_math": False}
        figure.text(centre, (top + GAP) / height, "\n".join(lines), **style)  # type: ignore[arg-type]
    for row, row_height in zip(rows, heights, strict=True):
        for column, image in enumerate(row):
            left, bottom = GAP + column * (COLUMN + GAP), top - row_height
            axes = figure.add_axes(
                (left / width, bottom / height, COLUMN / width, row_height / height)
            )
            axes.imshow(image, interpolation="lanczos")
            axes.set_axis_off()
        top -= row_height + GAP
    files = {}
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default, Type 3.
        for kind in "png", "pdf":
            figure.savefig(buffer := io.BytesIO(), format=kind, dpi=DOTS_PER_INCH)
            files[f"figure.{kind}"] = buffer.getvalue()
    return files
