"""From a preset or a YAML file, and the command line's changes, to a study's settings."""

import contextlib
import copy
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hpo.settings import yaml_text
from hpo.settings.study_config import IF_PAIRED, StudyConfig
from infra.errors import redact
from infra.storage import is_s3
from model import pretrained
from model.data.source import DEMO
from model.errors import InputError
from model.method import DEFAULT_METHOD, Method
from model.method_import import import_method, known_method
from search_spaces import FORMAT_1_PRESETS, PRESETS
from search_spaces.fields import field_types, suggest_spelling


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
    presets: Mapping[str, Path] = PRESETS,
) -> StudyConfig:
    """Paths in a file are relative to that file; those given here, to the working directory."""
    path = presets.get(str(study)) or Path(study).expanduser()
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
    changes |= {key: str(v) for key, v in (("data.path", data), ("name", name)) if v is not None}
    folders = [Path.cwd()] if str(study) in PRESETS else [path.resolve().parent, Path.cwd()]
    try:
        written_method = changes.pop("method", None) or settings.get("method", DEFAULT_METHOD)
        method = import_method(str(written_method), folders)
        settings["method"] = method.name()
        if str(study) in PRESETS:
            _fit_preset(settings, method)
        if searches and not {"space", "variants"} & {*settings, *changes}:
            fixed = settings["model"] if isinstance(settings.get("model"), dict) else {}
            ranges = copy.deepcopy(method.default_space)
            settings["space"] = {key: span for key, span in ranges.items() if key not in fixed}
        if data is not None:
            _forget_other_folders(settings, Path(data).expanduser(), searches)
        for key, value in changes.items():
            _change(settings, key.split("."), value)
        _anchor_paths(settings, Path.cwd())
        _import_variants_methods(settings, folders)
        config = _validated(settings)
        # A preset that is cut this short would give curves of one point.
        is_ours = (
            presets is not FORMAT_1_PRESETS
            and str(study) in PRESETS
            and "score_every" not in changes
        )
        is_short = is_ours and config.epochs < 2 * config.score_every
        return changed(config, {"score_every": 1}) if is_short else config
    except InputError as error:
        message = str(error)
        key = re.split(r"[:\s]", message)[0]
        if any(f"{key}.".startswith(f"{changed}.") for changed in changes):
            raise
        parts = tuple(key.split("."))
        line = next(
            (lines[parts[:n]] for n in range(len(parts), 0, -1) if parts[:n] in lines), None
        )
        raise InputError(f"{study}{f', line {line}' if line else ''}: {message}") from None


def changed(config: StudyConfig, changes: Mapping[str, Any]) -> StudyConfig:
    settings = config.as_written()
    for key, value in changes.items():
        _change(settings, key.split("."), value)
    return _validated(settings)


def _validated(settings: dict[str, Any]) -> StudyConfig:
    try:
        config = StudyConfig.model_validate(settings)
    except ValidationError as error:
        raise InputError(_explain(error, known_method(settings["method"]))) from None
    config.check_against_method()
    return config


def _fit_preset(settings: dict[str, Any], method: type[Method]) -> None:
    """A preset gives any method its scale, and keeps to itself what only its own has."""
    own = field_types(method).keys()
    settings["model"] = {k: v for k, v in settings.get("model", {}).items() if k in own}
    guesses = settings.get("guesses", [])
    settings["guesses"] = [guess for guess in guesses if guess.keys() - {IF_PAIRED} <= own]
    if not settings.get("space", {}).keys() <= own:
        del settings["space"]


def _import_variants_methods(settings: dict[str, Any], folders: list[Path]) -> None:
    variants = settings.get("variants")
    for name, fields in variants.items() if isinstance(variants, dict) else ():
        if isinstance(fields, dict) and "method" in fields:
            try:
                fields["method"] = import_method(str(fields["method"]), folders).name()
            except InputError as error:
                raise InputError(f"variants.{name}.{error}") from None


def _forget_other_folders(settings: dict[str, Any], data: Path, searches: bool) -> None:
    """`--data` names the data, so folders that do not lie below it belong to other data."""
    with contextlib.suppress(AttributeError, KeyError, TypeError):  # Validation names bad shapes.
        named = [path for split in settings["data"]["folders"].values() for path in split.values()]
        are_below = all(
            is_below_data_path(path) or Path(path).expanduser().is_relative_to(data.absolute())
            for path in named
        )
        # An export names the folders of its own data, and may be trained on data laid out anew.
        are_absent = not searches and data.is_dir() and not any((data / p).exists() for p in named)
        if are_absent or not are_below:
            del settings["data"]["folders"]


def is_below_data_path(folder: str) -> bool:
    path = Path(folder).expanduser()
    return not (is_s3(folder) or path.is_absolute())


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
        if "pairs" in data:
            data["pairs"] = anchored(data["pairs"])
    if "init" in settings:
        settings["init"] = anchored(settings["init"])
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


def _explain(error: ValidationError, method: type[Method]) -> str:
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
        if len(parts) == 1 and key in field_types(method):
            return f"{key}: unknown key; did you mean model.{key}?"
        return f"{key}: unknown key{suggest_spelling(parts[-1], set(known) - {parts[-1]})}"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}" if key else str(problem["ctx"]["error"])
    branches = (other["msg"] for other in error.errors() if _key_of(other) == key)
    wanted = "; or ".join(dict.fromkeys(branches))
    return f"{key}: {wanted}, and it is {redact(repr(problem['input'])):.80}"


def _key_of(problem: Mapping[str, Any]) -> str:
    """Less the branch of a union that pydantic tried, which it also lists."""
    parts = map(str, problem["loc"])
    return ".".join(
        part for part in parts if not re.search(r"\[|^(constrained-)?(float|int)$", part)
    )
