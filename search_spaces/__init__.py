"""Ranges over a method's fields, and the study presets."""

from pathlib import Path


def _presets_in(folder: str) -> dict[str, Path]:
    paths = Path(__file__).with_name("presets").joinpath(folder).glob("*.yaml")
    return {path.stem: path for path in sorted(paths)}


PRESETS = _presets_in(".")
# A study could not resume under a later preset than its own, so those that changed are kept.
FORMAT_1_PRESETS = PRESETS | _presets_in("format-1")
RELEASE_0_3_PRESETS = PRESETS | _presets_in("0.3.0")
