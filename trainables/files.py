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


def checkpoint_to_resume(names: list[str], recorded_epochs: int) -> str | None:
    """The newest that the ledger knows of. A later one belongs to a report that was lost."""
    found = [parsed for parsed in map(kind_and_epoch, names) if parsed]
    epochs = [epoch for kind, epoch in found if kind == "checkpoint" and epoch <= recorded_epochs]
    return checkpoint(max(epochs)) if epochs else None
