"""The test scores of a study of fixed variants, such as the paper's ablations."""

from typing import Any

from hpo.record.stored_scores import SEEDS_AND_IMAGES, SEEDS_ONLY, protocol_of
from hpo.record.study import Study
from hpo.results.score_table import ScoreTable, heading, score_cell, which_is_better
from hpo.results.statistics import Run, difference, summarise
from model.text import printable


def variant_runs(study: Study) -> dict[str, list[Run]]:
    scores = study.test_scores
    runs = {
        label: [scores[t.number] for t in study.trials if t.label == label and t.number in scores]
        for label in study.config.variants
    }
    return {label: found for label, found in runs.items() if found}


def variant_summaries(study: Study) -> dict[str, dict[str, Any]]:
    return {label: summarise(runs) for label, runs in variant_runs(study).items()}


def no_synthesis(study: Study) -> dict[str, Any] | None:
    """The test scores of the inputs as they are, in a study with recognition."""
    return (study.verdict or next(iter(study.test_scores.values()), {})).get("no_synthesis")


def variant_table(study: Study) -> ScoreTable | None:
    labelled = list(variant_runs(study).items())
    if not labelled:
        return None
    first, untranslated = labelled[0][1], no_synthesis(study)
    names = list(summarise(first)["by_seed"])
    rows = [["Variant", "Seeds", *map(heading, names)]]
    for label, runs in labelled + [("No synthesis", [untranslated or {}])] * bool(untranslated):
        summary = summarise(runs)
        knows_seeds = len(first) > 1 and (len(runs) > 1 or runs[0] is untranslated)
        rows.append([printable(label), str(len(runs))])
        for name in names:
            cell = score_cell(name, summary[name], summary["intervals"].get(name))
            gap = difference(name, runs, first) if knows_seeds else None
            rows[-1].append(cell + " *" * bool(gap and gap.is_beyond_noise))
    return ScoreTable(rows, f"{_meaning([runs for _, runs in labelled])} {which_is_better(names)}")


def _meaning(variants: list[list[Run]]) -> str:
    start = f"Test scores with the protocol {protocol_of(variants[0][0])}: means and 95% intervals"
    if not all("influence" in run for runs in variants for run in runs):
        return f"{start} over {SEEDS_ONLY}. Run the study again to test the differences."
    lone = " With one seed, an interval covers only the images, and nothing is starred."
    return (
        f"{start} over {SEEDS_AND_IMAGES}. A star marks a difference from the first variant "
        "beyond noise." + lone * any(len(runs) == 1 for runs in variants)
    )
