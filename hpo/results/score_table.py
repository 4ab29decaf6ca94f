"""Test scores as tables in Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from model.metrics.names import HIGHER_IS_BETTER
from model.text import printable

MOST_INTERVALS_A_LINE = 2  # More would not fit a page, so they go below their scores.

_INTERVAL = re.compile(r" \((\S+) to (\S+)\)")
_DECIMALS = {"fid": 1, "dino_fd": 1, "kid": 4}
_FORMULA_STARTS = ("=", "+", "-", "@")
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    **{c: f"\\{c}" for c in "&%$#_{}"},
}


@dataclass(frozen=True)
class ScoreTable:
    rows: list[list[str]]
    """The first is the heading."""
    caption: str

    def markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", printable(text))

        rows = [[escaped(cell) for cell in row] for row in self.rows]
        rows.insert(1, ["---"] * len(rows[0]))
        return "".join(f"| {' | '.join(row)} |\n" for row in rows) + f"\n{escaped(self.caption)}\n"

    def latex(self) -> str:
        """The caption is a comment, ready to be copied into the paper's own table."""

        def escaped(text: str) -> str:
            plain = "".join(_LATEX.get(c, c) for c in printable(text))
            return re.sub(r"(?<![^ (])-(?=\d)", "$-$", plain)

        lines = []
        for label, *cells in self.rows:
            found = [_INTERVAL.search(cell) for cell in cells]
            if sum(map(bool, found)) > MOST_INTERVALS_A_LINE:
                rest = [label, *(_INTERVAL.sub("", cell) for cell in cells)]
                below = [f and rf"{{\scriptsize({escaped(f[1])}, {escaped(f[2])})}}" for f in found]
                lines += [list(map(escaped, rest)), ["", *(cell or "" for cell in below)]]
            else:
                lines.append([escaped(cell) for cell in (label, *cells)])
        head, *body = (" & ".join(line) + r" \\" for line in lines)
        begin = rf"\begin{{tabular}}{{l{'r' * (len(self.rows[0]) - 1)}}}"
        end = r"\end{tabular}", f"% {escaped(self.caption)}", ""
        return "\n".join([begin, head, r"\hline", *body, *end])


def heading(name: str) -> str:
    return name.upper().replace("_", " ")


def score_cell(name: str, value: float | None, interval: Sequence[float] | None) -> str:
    if value is None:
        return "-"
    shown = [f"{number:z.{_DECIMALS.get(name, 3)}f}" for number in (value, *(interval or ()))]
    return "{} ({} to {})".format(*shown) if interval else shown[0]


def which_is_better(names: Sequence[str]) -> str:
    higher = [heading(name) for name in names if name in HIGHER_IS_BETTER]
    if not higher:
        return "Lower is better."
    listed = " and ".join(filter(None, (", ".join(higher[:-1]), higher[-1])))
    return f"Higher is better for {listed}, and lower for the rest."


def csv_cell(name: str) -> str:
    """A user's name, such that no spreadsheet runs it as a formula."""
    text = printable(name)
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def per_image_csv(images: Sequence[str], entries: Mapping[str, Mapping[str, Any]]) -> bytes:
    """A line for each entry and each of the first images, which are those with a partner."""
    names, text = list(next(iter(entries.values()))), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["name", "image", *names])
    for entry, scores in entries.items():
        for image, *values in zip(images, *(scores[name] for name in names), strict=False):
            writer.writerow([csv_cell(entry), csv_cell(image), *(f"{v:.6g}" for v in values)])
    return text.getvalue().encode()
