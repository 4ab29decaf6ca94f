"""One interface to a folder on disk or a prefix on S3. Keys are relative, with slashes."""

from pathlib import Path

from infra.errors import InfraError, redact
from infra.storage.disk import cache_folder
from infra.storage.interface import Storage, is_s3
from infra.storage.journal import JOURNAL
from infra.storage.local import LocalStorage

__all__ = ["JOURNAL", "Storage", "cache_folder", "is_s3", "on_this_machine", "open_storage"]


def open_storage(location: str, patience_seconds: float = 0) -> Storage:
    """`patience_seconds` is how long each S3 request waits out an outage."""
    if is_s3(location):
        from infra.storage.s3 import S3Storage  # boto3 is slow to import.

        return S3Storage(location, patience_seconds)
    if "://" in location:
        raise InfraError(f"storage must be a folder or s3://bucket/prefix, not {redact(location)}")
    return LocalStorage(Path(location).expanduser().resolve())


def on_this_machine(location: str) -> str:
    """A path as it is, or a local copy of an S3 prefix or object."""
    if not is_s3(location):
        return location
    from infra.storage.s3 import S3Storage

    return str(S3Storage(location, patience_seconds=0).cached_tree())
