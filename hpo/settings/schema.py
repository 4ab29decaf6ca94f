"""The JSON schema of study files, for editors."""

from typing import Any

from pydantic import TypeAdapter

from hpo.settings.study_config import IF_PAIRED, StudyConfig
from model.method import STUDY_FIELDS, Method


def study_schema(methods: list[type[Method]]) -> dict[str, Any]:
    """Adds the methods' fields and the short forms, which the types do not show."""
    schema = StudyConfig.model_json_schema()
    fields: dict[str, Any] = {}
    for method in reversed(methods):
        fields |= TypeAdapter(method).json_schema()["properties"]
    fields = {name: field for name, field in fields.items() if name not in STUDY_FIELDS}
    model = {"type": "object", "properties": fields, "additionalProperties": False}
    for bound in schema["$defs"]["Bounds"]["properties"].values():
        del bound["default"]  # JSON has no infinity.
    schema["$defs"]["Model"] = model
    settings = schema["properties"]
    settings["model"] = {"$ref": "#/$defs/Model"}
    settings["variants"]["additionalProperties"] = model | {
        "properties": fields | {"method": settings["method"]}
    }
    settings["guesses"]["items"] = model | {"properties": fields | {IF_PAIRED: {"type": "boolean"}}}
    settings["data"] = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/DataSource"}]}
    settings["space"]["propertyNames"] = {"enum": list(fields)}
    settings["space"]["additionalProperties"] = {
        "anyOf": [{"type": "array"}, {"$ref": "#/$defs/Range"}]
    }
    return schema
