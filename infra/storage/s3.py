"""Storage under an S3 prefix. AWS_ENDPOINT_URL points it at any S3-compatible server."""

import contextlib
import hashlib
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import filelock

from infra.errors import InfraError, holds_login
from infra.storage import cache_folder, s3_journal, s3_lease
from infra.storage.s3_client import Result, client, patiently

PARALLEL_REQUESTS = 8


class S3Storage:
    def __init__(self, uri: str, patience_seconds: float) -> None:
        if holds_login(uri):
            raise InfraError("an S3 location takes no credentials; set AWS_ACCESS_KEY_ID and so on")
        self.bucket, _, prefix = uri[len("s3://") :].strip("/").partition("/")
        self.prefix = f"{prefix}/" if prefix else ""
        self.uri = f"s3://{self.bucket}/{prefix}".rstrip("/")
        self.patience_seconds = patience_seconds

    def child(self, name: str) -> "S3Storage":
        return S3Storage(f"{self.uri}/{name}", self.patience_seconds)

    def children(self) -> list[str]:
        folders = self._list("CommonPrefixes", Delimiter="/")
        return sorted(folder["Prefix"][len(self.prefix) : -1] for folder in folders)

    def objects(self) -> dict[str, dict[str, Any]]:
        found = self._list("Contents")
        return {o["Key"][len(self.prefix) :]: o for o in found if not o["Key"].endswith("/")}

    def sizes(self) -> dict[str, int]:
        return {key: found["Size"] for key, found in self.objects().items()}

    def head(self, key: str) -> dict[str, Any]:
        return self._request(key, lambda: client().head_object(**self._address(key)))

    def exists(self, key: str) -> bool:
        try:
            return bool(self.head(key))
        except FileNotFoundError:
            return False

    def get(self, key: str) -> tuple[bytes, dict[str, Any]]:
        def request() -> tuple[bytes, dict[str, Any]]:
            response = client().get_object(**self._address(key))
            return response["Body"].read(), response

        return self._request(key, request)

    def read(self, key: str) -> bytes:
        return self.get(key)[0]

    def read_many(self, keys: Iterable[str]) -> list[bytes]:
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as requests:
            return list(requests.map(self.read, keys))

    def put(self, key: str, content: bytes, **options: Any) -> str:
        """Returns the new ETag."""
        arguments = {**self._address(key), "Body": content, **options}
        return self._request(key, lambda: client().put_object(**arguments))["ETag"]

    def write(self, key: str, content: bytes) -> None:
        self.put(key, content)

    def delete(self, keys: Iterable[str]) -> None:
        def delete_one(key: str) -> None:
            self._request(key, lambda: client().delete_object(**self._address(key)))

        with ThreadPoolExecutor(PARALLEL_REQUESTS) as requests:
            list(requests.map(delete_one, keys))

    def cached(self, key: str) -> Path:
        version = f"{self.uri}/{key}/{self.head(key)['ETag']}"
        path = cache_folder() / "s3" / _digest(version) / Path(key).name
        with filelock.FileLock(path.parent.with_suffix(".lock")):
            self._download_once(key, path)
        return path

    def cached_tree(self) -> Path:
        """The object at this location, or all below it, on this machine."""
        objects = self.objects()
        if not objects:
            parent, _, name = self.uri.rpartition("/")
            if self.prefix and (above := S3Storage(parent, self.patience_seconds)).exists(name):
                return above.cached(name)
            raise InfraError(f"there is nothing at {self.uri}")
        versions = sorted((key, found["ETag"]) for key, found in objects.items())
        folder = cache_folder() / "s3" / _digest(f"{self.uri}{versions}")
        for key in objects:
            if not (folder / key).resolve().is_relative_to(folder.resolve()):
                raise InfraError(f"the key {self.uri}/{key} cannot be a file's name")
        lock = filelock.FileLock(folder.with_suffix(".lock"))
        with lock, ThreadPoolExecutor(PARALLEL_REQUESTS) as requests:
            list(requests.map(lambda key: self._download_once(key, folder / key), objects))
        return folder

    @contextlib.contextmanager
    def borrowed(self, key: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="hpo-") as folder:
            path = Path(folder, Path(key).name)
            self._download_once(key, path)
            yield path

    def read_journal(self) -> bytes:
        return s3_journal.read(self)[0]

    def claim_journal(self) -> contextlib.AbstractContextManager[s3_journal.S3Journal]:
        return s3_journal.claimed(self)

    def is_claimed(self) -> bool:
        return s3_lease.looks_held(self)

    def _download_once(self, key: str, path: Path) -> None:
        def request() -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f".{path.name}.partial")
            with partial.open("wb") as file:
                shutil.copyfileobj(client().get_object(**self._address(key))["Body"], file, 2**20)
            partial.replace(path)

        if not path.exists():
            self._request(key, request)

    def _list(self, part: str, **options: str) -> list[dict[str, Any]]:
        def request() -> list[dict[str, Any]]:
            paginator = client().get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self.bucket, Prefix=self.prefix, **options)
            return list(itertools.chain.from_iterable(page.get(part, []) for page in pages))

        return self._request("", request)

    def _address(self, key: str) -> dict[str, str]:
        return {"Bucket": self.bucket, "Key": self.prefix + key}

    def _request(self, key: str, request: Callable[[], Result]) -> Result:
        return patiently(request, f"{self.uri}/{key}", self.patience_seconds)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
