"""Where MLflow is, and what it gets."""

from pydantic import field_validator

from hpo.settings.section import Settings
from infra.errors import holds_login


class Tracking(Settings):
    uri: str | None = None
    """An MLflow server. MLFLOW_TRACKING_URI overrides it. Default: SQLite beside the studies."""
    log_model: bool = True
    """Log the winner as an MLflow model."""

    @field_validator("uri")
    @classmethod
    def _has_no_password(cls, uri: str | None) -> str | None:
        if uri and holds_login(uri):
            raise ValueError("it holds a login, which would be stored; use MLFLOW_TRACKING_URI")
        return uri
