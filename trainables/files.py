"""The names of a study's files in storage."""

import re

IMAGES = "images.safetensors"
TEST_IMAGES = "test-images.safetensors"  # Apart, so that training never holds them.
REAL_FEATURES = "real-features.safetensors"

_TRIAL_FILE = re.compile(r"(checkpoint|weights|samples)-(\d+)\.\w+")


def trial_folder(number: int) -> str:
    return f"trials/{number}"


def checkpoint(epoch: int) -> str:
    return f"checkpoint-{epoch}.safetensors"


def weights(epoch: int) -> str:
    return f"weights-{epoch}.safetensors"


def samples(epoch: int) -> str:
    return f"samples-{epoch}.jpg"


def kind_and_epoch(name: str) -> tuple[str, int] | None:
    match = _TRIAL_FILE.fullmatch(name)
    return (match[1], int(match[2])) if match else None


def checkpoints_to_resume(names: list[str], recorded_epochs: int) -> list[str]:
    """Those that the ledger knows of, newest first. A later one is ahead of its report."""
    found = [parsed for parsed in map(kind_and_epoch, names) if parsed]
    epochs = [epoch for kind, epoch in found if kind == "checkpoint" and epoch <= recorded_epochs]
    return [checkpoint(epoch) for epoch in sorted(epochs, reverse=True)]
