"""The test scores of a study of fixed variants, such as the paper's ablations."""

import re
from dataclasses import dataclass

from hpo.results.statistics import TEST_SCORES, difference_interval, summarise
from hpo.study import Study

_DECIMALS = {"fid": 1, "kid": 4}
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"} | {
    c: f"\\{c}" for c in "&%$#_{}"
}


@dataclass(frozen=True)
class VariantTable:
    rows: list[list[str]]
    """The first is the heading. A star marks a difference from the first variant beyond noise."""

    def markdown(self) -> str:
        def escaped(cell: str) -> str:
            return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", " ".join(cell.split()))

        rows = [[escaped(cell) for cell in row] for row in self.rows]
        rows.insert(1, ["---"] * len(rows[0]))
        return "".join(f"| {' | '.join(row)} |\n" for row in rows)

    def latex(self) -> str:
        lines = [
            " & ".join("".join(_LATEX.get(c, c) for c in " ".join(cell.split())) for cell in row)
            + r" \\"
            for row in self.rows
        ]
        begin = rf"\begin{{tabular}}{{l{'r' * (len(self.rows[0]) - 1)}}}"
        return "\n".join([begin, lines[0], r"\hline", *lines[1:], r"\end{tabular}", ""])


def variant_table(study: Study) -> VariantTable | None:
    scores = study.test_scores
    runs = {
        label: [scores[t.number] for t in study.trials if t.label == label and t.number in scores]
        for label in study.config.variants
    }
    summaries = {label: summarise(found) for label, found in runs.items() if found}
    if not summaries:
        return None
    first = next(iter(summaries.values()))
    names = [name for name in TEST_SCORES if first[name] is not None]
    rows = [["Variant", "Seeds", *(name.upper() for name in names)]]
    for label, summary in summaries.items():
        rows.append([label, str(len(runs[label]))])
        for name in names:
            decimals, interval = _DECIMALS.get(name, 3), summary["intervals"][name]
            cell = f"{summary[name]:.{decimals}f}"
            cell += f" ± {interval[1] - summary[name]:.{decimals}f}" if interval else ""
            gap = difference_interval(summary["by_seed"][name], first["by_seed"][name])
            rows[-1].append(cell + (" *" if gap and gap[0] * gap[1] > 0 else ""))
    return VariantTable(rows)
