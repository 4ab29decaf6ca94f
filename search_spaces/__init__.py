"""Ranges over a method's fields, and the study presets."""

from pathlib import Path

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}
