"""Ranges over a method's fields, and the study presets."""

from pathlib import Path

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.yaml"))}
FORMAT_1_PRESETS = PRESETS | {
    name: PRESETS[name].parent / "format-1" / f"{name}.yaml" for name in ("quick", "paper")
}
"""As they were when the studies of ledger format 1 began, which could not resume under others."""
