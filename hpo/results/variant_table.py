"""The test scores of a study of fixed variants, such as the paper's ablations."""

import re
from dataclasses import dataclass
from typing import Any

from hpo.record.study import Study
from hpo.results.statistics import difference_interval, summarise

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


def variant_summaries(study: Study) -> dict[str, dict[str, Any]]:
    scores = study.test_scores
    runs = {
        label: [scores[t.number] for t in study.trials if t.label == label and t.number in scores]
        for label in study.config.variants
    }
    return {label: summarise(found) for label, found in runs.items() if found}


def no_synthesis(study: Study) -> dict[str, Any] | None:
    """The test scores of the sketches as they are, in a study with recognition."""
    return (study.verdict or next(iter(study.test_scores.values()), {})).get("no_synthesis")


def variant_table(study: Study) -> VariantTable | None:
    summaries = variant_summaries(study)
    if not summaries:
        return None
    first = next(iter(summaries.values()))
    names = list(first["by_seed"])
    rows = [["Variant", "Seeds", *(name.upper().replace("_", " ") for name in names)]]
    labelled = list(summaries.items())
    if untranslated := no_synthesis(study):
        labelled.append(("No synthesis", summarise([untranslated])))
    for label, summary in labelled:
        rows.append([label, str(len(summary["by_seed"]["fid"]))])
        for name in names:
            decimals, interval = _DECIMALS.get(name, 3), summary["intervals"][name]
            cell = f"{summary[name]:.{decimals}f}"
            cell += f" ± {interval[1] - summary[name]:.{decimals}f}" if interval else ""
            gap = difference_interval(summary["by_seed"][name], first["by_seed"][name])
            rows[-1].append(cell + (" *" if gap and gap[0] * gap[1] > 0 else ""))
    return VariantTable(rows)
