"""The commands that train."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpo.cli.arguments import WHERE, add_command, named_study
from hpo.cli.output import print_fields, print_json
from hpo.cli.results import print_standings

if TYPE_CHECKING:
    from hpo.settings.study_config import StudyConfig


def add_commands(commands: Any) -> None:
    study = "study", "--data", "--name", "--set", "--dry-run", *WHERE
    add_command(commands, "run", run, "start, resume or extend a study", *study)
    summary = "run a study on a cluster through Ray's job server"
    parser = add_command(commands, "submit", submit, summary, *study)
    parser.add_argument("--address", required=True, metavar="URL", help="as in http://head:8265")
    parser.add_argument("--no-wait", action="store_true", help="do not follow the logs")
    shared = "--data", "--set", "--to", "--force", "--s3-endpoint"
    parser = add_command(commands, "train", train, "train one configuration without Ray", *shared)
    parser.add_argument("config", help="an export's config.yaml")
    summary = "write the winner's weights, ONNX and scores"
    where = "name", "--to", "--force", "--method", *WHERE
    parser = add_command(commands, "export", export, summary, *where)
    parser.add_argument("--trial", type=int, metavar="N", help="another trial than the winner")
    add_command(commands, "schema", schema, "print the JSON schema of study files", "--method")


def run(options: Namespace) -> None:
    config = _config(options)
    if options.dry_run:
        from hpo.workflows.dry_run import describe_plan

        print_fields(describe_plan(config, options.storage))
        return
    from hpo.results.leaderboard import describe
    from hpo.workflows.run import run_study

    study = run_study(config, options.storage)
    print_standings(study)
    assert study.best
    results = f"{study.storage.uri}/results"
    print_fields(
        {
            "Best": f"{results}/best.yaml: {describe(study.best)}",
            "Picture": f"{results}/faces.png",
            "Report": f"{results}/report.html",
        }
    )


def submit(options: Namespace) -> None:
    config = _config(options)
    from hpo.workflows.submit import submit_study

    print(
        submit_study(config, options.storage, options.address, not options.no_wait, options.dry_run)
    )


def train(options: Namespace) -> None:
    from hpo.settings.study_file import load_config, parse_changes

    config = load_config(options.config, parse_changes(options.set), options.data, searches=False)
    from hpo.workflows.train import train_one

    trial = train_one(config, options.to.expanduser(), options.force)
    print(f"Exported the model (validation FID {trial.score('fid'):.2f}) to {options.to}")


def export(options: Namespace) -> None:
    study = named_study(options)
    from hpo.results.export import export_trial

    trial = export_trial(study, options.to, options.trial, options.force)
    print(
        f"Exported trial {trial.number} (validation FID {trial.score('fid'):.2f}) to {options.to}"
    )


def schema(options: Namespace) -> None:
    from hpo.settings.schema import study_schema
    from model.method import BUILT_IN
    from model.method_import import import_method

    methods = [import_method(name, [Path.cwd()]) for name in (*options.method, *BUILT_IN)]
    print_json(study_schema(methods))


def _config(options: Namespace) -> StudyConfig:
    from hpo.settings.study_file import parse_changes
    from hpo.workflows.presets import config_to_run

    changes = parse_changes(options.set)
    return config_to_run(options.study, changes, options.data, options.name, options.storage)
