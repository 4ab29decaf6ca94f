"""The commands that change a study's trials."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from hpo.cli.arguments import WHERE, add_command
from model.text import printable

if TYPE_CHECKING:
    from hpo.record.study import Study


def add_commands(commands: Any) -> None:
    summary = "add an exact trial to a study, also while it runs"
    parser = add_command(commands, "enqueue", enqueue, summary, "name", "--method", *WHERE)
    parser.add_argument(
        "--set", action="append", default=[], metavar="FIELD=VALUE", help="a field of the method"
    )
    summary = "end one trial of a study, also while it runs"
    parser = add_command(commands, "stop", stop, summary, "name", *WHERE)
    parser.add_argument("--trial", type=int, required=True, metavar="N")
    summary = "salvage a study whose ledger or weights are damaged"
    add_command(commands, "repair", repair, summary, "name", "--method", *WHERE)


def enqueue(options: Namespace) -> None:
    from hpo.settings.study_file import parse_changes
    from hpo.workflows.control import enqueue_trial

    study = enqueue_trial(options.name, options.storage, parse_changes(options.set))
    print(f"The trial is enqueued, and starts {_when(study, 'when a worker is free')}")


def stop(options: Namespace) -> None:
    from hpo.workflows.control import stop_trial

    study = stop_trial(options.name, options.storage, options.trial)
    print(f"Trial {options.trial} ends {_when(study, 'with its current epoch')}")


def repair(options: Namespace) -> None:
    from hpo.workflows.repair import repair_study

    done = repair_study(options.name, options.storage)
    for sentence in done:
        print(printable(sentence))
    if not done:
        print("The ledger and the kept weights are sound; nothing was changed")
    else:
        confirms = any("/confirm:" in sentence for sentence in done)
        print("To go on, give the study's `hpo run` again" + ", then `hpo confirm`" * confirms)


def _when(study: Study, if_live: str) -> str:
    return if_live if study.live else "when `hpo run` next resumes the study"
