"""Conditional writes, which are all that keeps two drivers on S3 from overwriting each other."""

import contextlib
import uuid
from dataclasses import dataclass

from infra.errors import InfraError, StorageUnavailable
from infra.storage.s3_client import ConditionFailed, Outage
from infra.storage.s3_objects import S3Objects


@dataclass(frozen=True)
class Conditions:
    quoted: bool
    """HTTP puts an ETag in quotes, and Ceph matches it only without them."""

    def unchanged(self, version: str | None) -> dict[str, str]:
        """The options of a put that must find this ETag, or with None no object."""
        if version is None:
            return {"IfNoneMatch": "*"}
        return {"IfMatch": version if self.quoted else version.strip('"')}


def probe(objects: S3Objects) -> Conditions:
    """Finds how this server takes conditions, and refuses one that does not keep them."""
    key = f"_probe-{uuid.uuid4().hex}"

    def unsuitable(fault: str) -> InfraError:
        return InfraError(
            f"the S3 server of {objects.uri} {fault}, so two drivers could overwrite each other's "
            "results; use a server with conditional writes, or a shared folder"
        )

    def writes(condition: dict[str, str]) -> bool:
        try:
            objects.put(key, b"probe", **condition)
        except ConditionFailed:
            return False
        except Outage:
            raise
        except StorageUnavailable as refusal:
            raise unsuitable(f"refuses conditional writes [{refusal}]") from None
        return True

    objects.put(key, b"probe")
    try:
        for conditions in Conditions(quoted=True), Conditions(quoted=False):
            if writes(conditions.unchanged(objects.version(key))):
                break
        else:
            raise unsuitable("refuses a write whose If-Match is true")
        if writes(conditions.unchanged(None)):
            raise unsuitable("ignores If-None-Match")
        if writes(conditions.unchanged(f'"{"0" * 32}"')):
            raise unsuitable("ignores If-Match")
        return conditions
    finally:
        with contextlib.suppress(InfraError):
            S3Objects(objects.uri, patience_seconds=0).delete([key])
