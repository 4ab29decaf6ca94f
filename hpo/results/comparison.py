"""The results of `hpo compare` as JSON and as tables, and the folder that holds them."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hpo.results.score_table import ScoreTable, heading, score_cell, which_is_better
from hpo.results.statistics import ALPHA, Run, difference, summarise
from infra.storage.local import write_atomically
from model.errors import InputError
from model.size import shown_size
from model.text import printable

FILES = ("table.md", "table.tex", "scores.json", "per-image.csv", "figure.png", "figure.pdf")
WRITTEN = ".hpo-compare"
"""Lists the digests of what was written, so that a table edited by hand is kept too."""


def as_json(
    protocol: dict[str, Any], runs: Mapping[str, list[Run]], notes: Mapping[str, dict[str, Any]]
) -> dict[str, Any]:
    first, rows = next(iter(runs.values())), []
    for name, own in runs.items():
        summary = summarise(own)
        gaps = {k: difference(k, own, first) for k in summary["intervals"] if own is not first}
        differences = {score: dataclasses.asdict(gap) for score, gap in gaps.items() if gap}
        rows.append({"name": name, **summary, "differences": differences, **notes[name]})
    return {"protocol": protocol, "rows": rows}


def marked_name(row: dict[str, Any]) -> str:
    mark = " (saw test people)" if row["seen_test_images"] else ""
    if row["is_model"] and row["seen_test_images"] is None:
        mark = " (training people unknown)"
    return printable(row["name"]) + mark


def scores_table(result: dict[str, Any]) -> ScoreTable:
    protocol, entries = result["protocol"], result["rows"]
    names = list(entries[0]["intervals"])
    rows = [["Method", *map(heading, names)]]
    for entry in entries:
        starred = [name for name, gap in entry["differences"].items() if gap["p"] < ALPHA]
        cells = (
            score_cell(k, entry[k], entry["intervals"][k]) + " *" * (k in starred) for k in names
        )
        rows.append([marked_name(entry), *cells])
    seeded = [entry["name"] for entry in entries if len(entry["by_seed"]["fid"]) > 1]
    seeds = f"and that of seeds only for {', '.join(seeded)}" if seeded else "not that of seeds"
    star = f"A star marks a difference from {entries[0]['name']} at p below {ALPHA}. "
    return ScoreTable(
        rows,
        f"{protocol['generated']} generated against {protocol['real']} real test images, "
        f"{protocol['direction']}, at {shown_size(protocol['size'])} px, with the protocol "
        f"{protocol['name']} and FID on {protocol['fid_weights']}. The 95% intervals cover the "
        f"choice of test images, {seeds}. {star * (len(entries) > 1)}{which_is_better(names)}",
    )


def tests_table(result: dict[str, Any]) -> ScoreTable | None:
    rows = [
        [
            marked_name(entry),
            heading(name),
            score_cell(name, gap["value"], gap["interval"]),
            f"{gap['p']:.3f}" if gap["p"] >= 0.001 else "below 0.001",
        ]
        for entry in result["rows"]
        for name, gap in entry["differences"].items()
    ]
    caption = (
        f"Each method less {result['rows'][0]['name']}, paired by test person. The p-values are "
        "two-sided, and not adjusted for the number of tests."
    )
    headings = ["Method", "Score", "Difference (95% interval)", "p"]
    return ScoreTable([headings, *rows], caption) if rows else None


def text_files(result: dict[str, Any]) -> dict[str, bytes]:
    tables = [table for table in (scores_table(result), tests_table(result)) if table]
    return {
        "table.md": "\n".join(table.markdown() for table in tables).encode(),
        "table.tex": "\n".join(table.latex() for table in tables).encode(),
        "scores.json": json.dumps(result, indent=2).encode(),
    }


def check_replaceable(to: str | Path, force: bool) -> set[str]:
    """Returns the digests of the files that would be replaced."""
    folder = Path(to).expanduser()
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if "://" in str(to) or str(to).startswith("s3:") or not nearest.is_dir():
        raise InputError(f"--to is {to}; it must be a folder on this machine")
    own = (folder / WRITTEN).read_text().split() if (folder / WRITTEN).exists() else []
    present = {n: _digest((folder / n).read_bytes()) for n in FILES if (folder / n).exists()}
    if not force and (foreign := [name for name, found in present.items() if found not in own]):
        raise InputError(
            f"{folder / foreign[0]} exists, and is not as this command wrote it; give another "
            "--to, or --force"
        )
    return set(present.values()).intersection(own)


def write(to: str | Path, contents: Mapping[str, bytes], force: bool) -> None:
    """The list goes first and keeps the old digests, so that it holds wherever this is cut off."""
    folder = Path(to).expanduser()
    digests = check_replaceable(to, force) | set(map(_digest, contents.values()))
    write_atomically(folder / WRITTEN, "\n".join(sorted(digests)).encode())
    for name in FILES:
        write_atomically(folder / name, contents[name])


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
