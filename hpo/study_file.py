"""From a preset or a YAML file, and the command line's changes, to a study's settings."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hpo import yaml_text
from hpo.config import StudyConfig
from infra.errors import redact
from infra.storage import is_s3
from model import pretrained
from model.config import ModelConfig
from model.data.source import DEMO
from model.errors import InputError
from search_spaces import DEFAULT_SPACE, PRESETS
from search_spaces.space import suggest_spelling


def parse_changes(assignments: Iterable[str]) -> dict[str, Any]:
    """From `--set KEY=VALUE`."""
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set {redact(assignment)}: write it as KEY=VALUE")
        changes[key.strip()] = yaml_text.parse(value, f"--set {key}")[0]
    return changes


def load_config(
    study: str | Path,
    changes: Mapping[str, Any] | None = None,
    data: str | Path | None = None,
    name: str | None = None,
    searches: bool = True,
) -> StudyConfig:
    """Paths in a file are relative to that file; those given here, to the working directory."""
    path = PRESETS.get(str(study)) or Path(study).expanduser()
    if not path.is_file():
        raise InputError(f"{study} is neither a study file nor a preset ({', '.join(PRESETS)})")
    if path.stat().st_size > yaml_text.MOST_BYTES:
        raise InputError(
            f"{study} is over {yaml_text.MOST_BYTES:,} bytes, the limit of a study file"
        )
    written, lines = yaml_text.parse(path.read_bytes(), str(study))
    if not isinstance(written, dict):
        raise InputError(f"{study} holds no settings; write them as `key: value` lines")
    settings = {"name": path.stem} | {k: v for k, v in written.items() if v is not None}
    _anchor_paths(settings, path.resolve().parent)

    changes = dict(changes or {})
    if searches and not {"space", "variants"} & {*settings, *changes}:
        ranges = yaml_text.parse(DEFAULT_SPACE.read_bytes(), DEFAULT_SPACE.name)[0]
        fixed = settings["model"] if isinstance(settings.get("model"), dict) else {}
        settings["space"] = {key: span for key, span in ranges.items() if key not in fixed}
    changes |= {key: str(v) for key, v in (("data.path", data), ("name", name)) if v is not None}
    for key, value in changes.items():
        _change(settings, key.split("."), value)
    _anchor_paths(settings, Path.cwd())
    try:
        return StudyConfig.model_validate(settings)
    except ValidationError as error:
        message = _explain(error)
        key = re.split(r"[:\s]", message)[0]
        if any(f"{key}.".startswith(f"{changed}.") for changed in changes):
            raise InputError(message) from None
        parts = tuple(key.split("."))
        line = next(
            (lines[parts[:n]] for n in range(len(parts), 0, -1) if parts[:n] in lines), None
        )
        raise InputError(f"{study}{f', line {line}' if line else ''}: {message}") from None


def changed(config: StudyConfig, changes: Mapping[str, Any]) -> StudyConfig:
    settings = config.as_written()
    for key, value in changes.items():
        _change(settings, key.split("."), value)
    try:
        return StudyConfig.model_validate(settings)
    except ValidationError as error:
        raise InputError(_explain(error)) from None


def _anchor_paths(settings: dict[str, Any], folder: Path) -> None:
    def anchored(location: Any) -> Any:
        if not isinstance(location, str) or location == DEMO or is_s3(location):
            return location
        return str(folder / Path(location).expanduser())

    def anchor_weights(section: Any, key: str) -> None:
        weights = section.get(key) if isinstance(section, dict) else None
        if isinstance(weights, str) and not pretrained.is_downloadable(weights):
            section[key] = anchored(weights)

    if isinstance(settings.get("data"), str):
        settings["data"] = {"path": settings["data"]}
    if isinstance(data := settings.get("data"), dict):
        data["path"] = anchored(data.get("path") or ("." if data.get("folders") else None))
    anchor_weights(settings, "fid_weights")
    if isinstance(recognition := settings.get("recognition"), dict):
        for role in recognition.values():
            anchor_weights(role, "weights")


def _change(settings: dict[str, Any], keys: list[str], value: Any) -> None:
    if keys == ["data"] and isinstance(value, str):
        keys = ["data", "path"]
    # Fixing a field takes it out of the search, and the other way round.
    other = settings.get({"model": "space", "space": "model"}.get(keys[0], ""))
    if len(keys) == 2 and isinstance(other, dict) and value is not None:
        other.pop(keys[1], None)
    section = settings
    for key in keys[:-1]:
        if not isinstance(section.get(key), dict):
            section[key] = {}
        section = section[key]
    if value is None:
        section.pop(keys[-1], None)
    else:
        section[keys[-1]] = value


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    key = _key_of(problem)
    parts = key.split(".")
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        schema = StudyConfig.model_json_schema()
        known = [
            name
            for part in (schema, *schema["$defs"].values())
            for name in part.get("properties", ())
        ]
        if len(parts) == 1 and key in {field.name for field in dataclasses.fields(ModelConfig)}:
            return f"{key}: unknown key; did you mean model.{key}?"
        return f"{key}: unknown key{suggest_spelling(parts[-1], set(known) - {parts[-1]})}"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}" if key else str(problem["ctx"]["error"])
    branches = (other["msg"] for other in error.errors() if _key_of(other) == key)
    wanted = "; or ".join(dict.fromkeys(branches))
    return redact(f"{key}: {wanted}, and it is {problem['input']!r:.80}")


def _key_of(problem: Mapping[str, Any]) -> str:
    """Less the branch of a union that pydantic tried, which it also lists."""
    parts = map(str, problem["loc"])
    return ".".join(
        part for part in parts if not re.search(r"\[|^(constrained-)?(float|int)$", part)
    )
