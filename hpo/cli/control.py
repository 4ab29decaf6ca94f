"""The commands that change a study's trials."""

from typing import Any


def add_commands(commands: Any) -> None:
    pass
