"""The objects under an S3 prefix, one request at a time."""

import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

from boto3.s3.transfer import TransferConfig, create_transfer_manager
from botocore.exceptions import ClientError

from infra.errors import InfraError, holds_login
from infra.storage.disk import CHUNK_BYTES, sha256, write_chunks
from infra.storage.s3_client import in_our_terms, patiently

PARALLEL_REQUESTS = 8
MULTIPART_BYTES, PART_BYTES = 64 * 2**20, 16 * 2**20


def in_parallel[Result](request: Callable[[str], Result], keys: Iterable[str]) -> list[Result]:
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as requests:
        return list(requests.map(request, keys))


class S3Objects:
    def __init__(self, uri: str, patience_seconds: float) -> None:
        if holds_login(uri):
            raise InfraError("an S3 location takes no credentials; set AWS_ACCESS_KEY_ID and so on")
        self.bucket, _, prefix = uri[len("s3://") :].strip("/").partition("/")
        self.prefix = f"{prefix}/" if prefix else ""
        self.uri = f"s3://{self.bucket}/{prefix}".rstrip("/")
        self.patience_seconds = patience_seconds

    def child(self, name: str) -> S3Objects:
        return S3Objects(f"{self.uri}/{name}", self.patience_seconds)

    def children(self) -> list[str]:
        folders = self._list("CommonPrefixes", Delimiter="/")
        return sorted(folder["Prefix"][len(self.prefix) : -1] for folder in folders)

    def listing(self, with_folders: bool = False) -> dict[str, dict[str, Any]]:
        """Consoles and some tools store a folder as an empty object whose key ends in a slash."""
        found = (o for o in self._list("Contents") if with_folders or not o["Key"].endswith("/"))
        return {o["Key"][len(self.prefix) :]: o for o in found}

    def sizes(self) -> dict[str, int]:
        return {key: found["Size"] for key, found in self.listing().items()}

    def head(self, key: str) -> dict[str, Any]:
        def request(s3: Any) -> dict[str, Any]:
            try:
                return s3.head_object(**self._address(key))
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == 404:
                    raise
            # The answer to a HEAD has no body, so only a GET can tell why it was refused.
            response = s3.get_object(**self._address(key))
            response["Body"].close()
            return response

        return self._request(key, request)

    def version(self, key: str) -> str | None:
        """The ETag, or None where there is no object."""
        try:
            return self.head(key)["ETag"]
        except FileNotFoundError:
            return None

    def exists(self, key: str) -> bool:
        return self.version(key) is not None

    def get(self, key: str) -> tuple[bytes, dict[str, Any]]:
        def request(s3: Any) -> tuple[bytes, dict[str, Any]]:
            response = s3.get_object(**self._address(key))
            return response["Body"].read(), response

        return self._request(key, request)

    def read(self, key: str) -> bytes:
        return self.get(key)[0]

    def download(self, key: str, path: Path) -> None:
        def chunks(body: Any) -> Iterator[bytes]:
            with in_our_terms(f"{self.uri}/{key}"):  # Or a timeout would pass for a disk's error.
                yield from body.iter_chunks(CHUNK_BYTES)

        self._request(
            key, lambda s3: write_chunks(path, chunks(s3.get_object(**self._address(key))["Body"]))
        )

    def put(self, key: str, content: bytes, **options: Any) -> None:
        """In one request, which can carry a condition."""
        self._request(key, lambda s3: s3.put_object(**self._address(key), Body=content, **options))

    def write(self, key: str, content: bytes) -> None:
        self._upload(key, lambda: io.BytesIO(content), len(content))

    def write_file(self, key: str, path: Path) -> None:
        self._upload(key, lambda: str(path), path.stat().st_size, sha256=sha256(path))

    def holds(self, key: str, path: Path) -> bool:
        """By the digest that `write_file` noted, which any other write to the key drops."""
        try:
            head = self.head(key)
        except FileNotFoundError:
            return False
        noted = head["ContentLength"], metadata(head).get("sha256")
        return noted == (path.stat().st_size, sha256(path))

    def delete(self, keys: Iterable[str]) -> None:
        def delete_one(key: str) -> None:
            self._request(key, lambda s3: s3.delete_object(**self._address(key)))

        in_parallel(delete_one, keys)

    def _upload(
        self, key: str, source: Callable[[], BinaryIO | str], size: int, **notes: str
    ) -> None:
        config = TransferConfig(
            multipart_threshold=MULTIPART_BYTES,
            multipart_chunksize=PART_BYTES,
            max_concurrency=PARALLEL_REQUESTS,
            use_threads=size >= MULTIPART_BYTES,
            preferred_transfer_client="classic",  # The other one ignores the client's settings.
        )
        config.max_in_memory_upload_chunks = 4  # Parts of bytes are copied; a file's are not.

        def request(s3: Any) -> None:
            # The client's `upload_file` would turn the server's error into mere text.
            with create_transfer_manager(s3, config) as transfers:
                transfers.upload(
                    source(), self.bucket, self.prefix + key, {"Metadata": notes}
                ).result()

        self._request(key, request)

    def _list(self, part: str, **options: str) -> list[dict[str, Any]]:
        def request(s3: Any) -> list[dict[str, Any]]:
            paginator = s3.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self.bucket, Prefix=self.prefix, **options)
            return list(itertools.chain.from_iterable(page.get(part, []) for page in pages))

        return self._request("", request)

    def _address(self, key: str) -> dict[str, str]:
        return {"Bucket": self.bucket, "Key": self.prefix + key}

    def _request[Result](self, key: str, request: Callable[[Any], Result]) -> Result:
        return patiently(request, f"{self.uri}/{key}", self.patience_seconds)


def metadata(response: dict[str, Any]) -> dict[str, str]:
    """Proxies may capitalise the names, which travel as headers."""
    return {name.lower(): value for name, value in response["Metadata"].items()}
