"""Storage under an S3 prefix. AWS_ENDPOINT_URL points it at any S3-compatible server."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from infra.errors import InfraError
from infra.storage.disk import writing
from infra.storage.journal import JOURNAL
from infra.storage.s3_cache import copy_of_object, copy_of_tree, forget
from infra.storage.s3_conditions import probe
from infra.storage.s3_journal import S3Journal, read_journal
from infra.storage.s3_lease import Lease, looks_held
from infra.storage.s3_objects import S3Objects


class S3Storage:
    def __init__(self, uri: str, patience_seconds: float) -> None:
        self.objects = objects = S3Objects(uri, patience_seconds)
        self.uri, self.patience_seconds = objects.uri, patience_seconds
        self.children, self.sizes, self.exists = objects.children, objects.sizes, objects.exists
        self.read, self.write, self.delete = objects.read, objects.write, objects.delete
        self.write_file, self.holds = objects.write_file, objects.holds

    def child(self, name: str) -> S3Storage:
        return S3Storage(f"{self.uri}/{name}", self.patience_seconds)

    def erase(self) -> None:
        forget(self.objects)
        keys = self.objects.listing(with_folders=True).keys()
        self.delete(keys - {JOURNAL})
        self.delete(keys & {JOURNAL})  # Last, so that a study that is half erased is still found.

    def cached(self, key: str, again: bool = False) -> Path:
        return copy_of_object(self.objects, key, again)

    def cached_tree(self) -> Path:
        """The object at this location, or all below it, on this machine."""
        if listing := self.objects.listing():
            return copy_of_tree(
                self.objects, {key: found["ETag"] for key, found in listing.items()}
            )
        parent, _, name = self.uri.rpartition("/")
        if self.objects.prefix and (above := S3Storage(parent, self.patience_seconds)).exists(name):
            return above.cached(name)
        raise InfraError(f"there is nothing at {self.uri}")

    @contextlib.contextmanager
    def borrowed(self, key: str) -> Iterator[Path]:
        with writing(Path("a temporary folder")):
            temporary = tempfile.TemporaryDirectory(prefix="hpo-")
        with temporary as folder:
            path = Path(folder, Path(key).name)
            self.objects.download(key, path)
            yield path

    def check(self) -> None:
        probe(self.objects)

    def read_journal(self) -> bytes:
        return read_journal(self.objects).journal.undamaged()

    @contextlib.contextmanager
    def claim_journal(self, damaged_too: bool = False) -> Iterator[S3Journal]:
        conditions = probe(self.objects)
        with Lease(self.objects, conditions) as lease:
            journal = S3Journal(self.objects, conditions, lease.confirm, damaged_too)
            yield journal
            journal.close()

    def is_claimed(self) -> bool:
        return looks_held(self.objects)
