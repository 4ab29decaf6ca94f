"""What each command does. Results go to standard output, and progress to standard error."""

import json
import logging
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from model.errors import InputError

if TYPE_CHECKING:
    from hpo.config import StudyConfig
    from hpo.study import Study

logger = logging.getLogger(__name__)


def run(options: Namespace) -> None:
    config = _config(options)
    if options.dry_run:
        from hpo.dry_run import describe_plan

        _print_fields(describe_plan(config, options.storage))
        return
    from hpo.results.leaderboard import describe
    from hpo.runner import run_study

    study = run_study(config, options.storage)
    _print_standings(study)
    assert study.best
    results = f"{study.storage.uri}/results"
    _print_fields(
        {
            "Best": f"{results}/best.yaml: {describe(study.best)}",
            "Picture": f"{results}/faces.png",
            "Report": f"{results}/report.html",
        }
    )


def submit(options: Namespace) -> None:
    config = _config(options)
    from hpo.submission import submit_study

    print(
        submit_study(config, options.storage, options.address, not options.no_wait, options.dry_run)
    )


def status(options: Namespace) -> None:
    from hpo.results import leaderboard

    study = _study(options)
    if options.csv not in (None, "-"):  # The mark tells spreadsheets that it is UTF-8.
        _write(Path(options.csv), leaderboard.as_csv(study).encode("utf-8-sig"))
    if options.json:
        _print_json(leaderboard.as_json(study))
    elif options.csv == "-":
        print(leaderboard.as_csv(study), end="")
    else:
        _print_standings(study)


def ui(options: Namespace) -> None:
    from hpo.viewing import serve_ui

    serve_ui(options.storage, options.port)


def sync(options: Namespace) -> None:
    from hpo.viewing import sync_study

    sync_study(options.name, options.storage)


def confirm(options: Namespace) -> None:
    from hpo.confirmation import confirm_study
    from hpo.results.leaderboard import shown
    from hpo.study_file import parse_changes

    changes = parse_changes(options.set)
    verdict = confirm_study(
        options.name, options.storage, options.seeds, options.finalists, changes
    )
    if options.json:
        _print_json(verdict)
        return
    print(verdict["sentence"])
    for side in "winner", "baseline":
        print(f"\n{side.capitalize()}, trial {verdict[side]['trial']}, on the test set:")
        for name, (low, high) in verdict[side]["intervals"].items():
            print(f"  {name:13}{shown(verdict[side][name]):9}({shown(low)} to {shown(high)})")
    print(f"\nReal against real photos has FID {shown(verdict['floor_fid'])}.")


def report(options: Namespace) -> None:
    study = _study(options)
    from hpo.results.report import pictures, report_html

    _write(options.to, report_html(study, pictures(study)).encode())


def export(options: Namespace) -> None:
    study = _study(options)
    from hpo.results.export import export_trial

    trial = export_trial(study, options.to, options.trial, options.force)
    print(
        f"Exported trial {trial.number} (validation FID {trial.score('fid'):.2f}) to {options.to}"
    )


def train(options: Namespace) -> None:
    from hpo.study_file import load_config, parse_changes

    config = load_config(options.config, parse_changes(options.set), options.data, searches=False)
    from hpo import training

    trial = training.train(config, options.to.expanduser(), options.force)
    print(f"Exported the model (validation FID {trial.score('fid'):.2f}) to {options.to}")


def translate(options: Namespace) -> None:
    from model.translator import Translator

    translator = Translator(options.export, options.align)
    written, problems = translator.translate_files(
        options.input, options.to, options.direction, options.native
    )
    for problem in problems:
        logger.warning("%s", problem)
    print(f"Wrote {written} images to {options.to}")
    if problems:
        raise InputError(f"{len(problems)} of {written + len(problems)} images were not translated")


def match(options: Namespace) -> None:
    from model.recognition.gallery import match_files
    from model.recognition.matching import RANKS
    from model.translator import Translator

    top = 5 if options.top is None and not options.json else options.top
    folders = options.sketches.expanduser(), options.gallery.expanduser()
    matches = match_files(Translator(options.export, options.align), *folders, top)
    for problem in matches.problems:
        logger.warning("%s", problem)
    if options.json:
        _print_json({"matches": matches.ranked, **matches.scores})
    else:
        _print_fields({sketch: ", ".join(photos) for sketch, photos in matches.ranked.items()})
        if matches.scores:
            shares = (f"rank-{rank} {matches.scores[f'rank{rank}']:.1%}" for rank in RANKS)
            print(f"\nGoing by the files' names: {', '.join(shares)}.")
        print("\nA match is a research measurement and identifies nobody.")
    if matches.problems:
        raise InputError(f"{len(matches.problems)} images were left out")


def evaluate(options: Namespace) -> None:
    from model.metrics.evaluation import evaluate_folders
    from model.pretrained import INCEPTION

    folders = options.generated.expanduser(), options.real.expanduser()
    scores = evaluate_folders(*folders, options.size, options.fid_weights or INCEPTION)
    if options.json:
        _print_json(scores)
        return
    protocol = scores.pop("protocol")
    _print_fields(
        {k: "no pairs" if v is None else f"{v:.4f}" for k, v in scores.items()} | protocol
    )


def data(options: Namespace) -> None:
    from hpo import data_summary

    dataset = data_summary.load(options.path, options.align)
    if options.preview:
        _write(options.preview, data_summary.preview(dataset))
    if options.json:
        _print_json(data_summary.as_json(dataset))
    else:
        _print_fields(data_summary.as_fields(dataset))


def schema(_options: Namespace) -> None:
    from hpo.schema import study_schema

    _print_json(study_schema())


def _config(options: Namespace) -> "StudyConfig":
    from hpo.study_file import load_config, parse_changes

    return load_config(options.study, parse_changes(options.set), options.data, options.name)


def _study(options: Namespace) -> "Study":
    from hpo.study import open_study

    return open_study(options.name, options.storage)


def _write(path: Path, content: bytes) -> None:
    from infra.local_storage import write_atomically

    write_atomically(path.expanduser(), content)
    logger.info("Wrote %s", path)


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def _print_fields(fields: dict[str, Any]) -> None:
    width = max(map(len, fields)) + 2
    for name, value in fields.items():
        print(f"{name:{width}}{value}")


def _print_standings(study: "Study") -> None:
    from rich.console import Console

    from hpo.results import leaderboard

    console = Console(highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(leaderboard.as_table(study))
    print(f"\n{leaderboard.summary(study)}\n")
    if study.test_scores:
        from hpo.results.variant_table import variant_table

        if table := variant_table(study):
            print(table.markdown())
