"""How well early epochs predict the end, in a table from `record_curves`."""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import rankdata, spearmanr

from benchmarks.search import Table
from benchmarks.timing import print_rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "table", type=Path, nargs="?", default=Path(__file__).with_name("curves") / "quick.csv"
    )
    table = Table(parser.parse_args().table)
    best = np.fmin.accumulate(table.curves[1:], axis=1)  # Row 0 is the paper's, and no random draw.
    ranks, leaders = rankdata(best, axis=0) / len(best), np.argsort(best[:, -1])[:5]
    print("Spearman with the final score, and how many of the final best 5 are in the best third")
    rows = [
        {
            "epoch": e + 1,
            "spearman": spearmanr(best[:, e], best[:, -1]).statistic,
            "kept": int((ranks[leaders, e] <= 1 / 3).sum()),
        }
        for e in range(table.epochs - 1)
    ]
    print_rows(rows, False)
    print(
        "Change of FID for a switch turned on or a number raised by two deviations, by regression"
    )
    design = np.column_stack([np.ones(len(best)), table.points[1:] / 2 / table.points[1:].std(0)])
    effects, squares = np.linalg.lstsq(design, best)[:2]
    errors = np.sqrt(
        np.outer(np.diag(np.linalg.inv(design.T @ design)), squares / np.subtract(*design.shape))
    )
    for name, effect, error in zip(table.fields, effects[1:], errors[1:], strict=True):
        cells = (
            f"epoch {e + 1}: {effect[e]:6.1f} ± {2 * error[e]:4.1f}"
            for e in (0, 1, 2, table.epochs - 1)
        )
        print(f"{name:20}", *cells, sep="   ")


if __name__ == "__main__":
    main()
