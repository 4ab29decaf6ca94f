"""The JSON schema of study files, for editors."""

from typing import Any

from pydantic import TypeAdapter

from hpo.config import StudyConfig
from model.config import ModelConfig


def study_schema() -> dict[str, Any]:
    """Adds the model's fields and the short forms, which the types do not show."""
    schema, model = StudyConfig.model_json_schema(), TypeAdapter(ModelConfig).json_schema()
    for name in "epochs", "seed":
        del model["properties"][name]
    for bound in schema["$defs"]["Bounds"]["properties"].values():
        del bound["default"]  # JSON has no infinity.
    schema["$defs"]["Model"] = model
    settings, a_model = schema["properties"], {"$ref": "#/$defs/Model"}
    settings["model"] = a_model
    settings["variants"]["additionalProperties"] = a_model
    settings["guesses"]["items"] = a_model
    settings["data"] = {"anyOf": [{"type": "string"}, {"$ref": "#/$defs/DataSource"}]}
    settings["space"]["propertyNames"] = {"enum": list(model["properties"])}
    settings["space"]["additionalProperties"] = {
        "anyOf": [{"type": "array"}, {"$ref": "#/$defs/Range"}]
    }
    return schema
