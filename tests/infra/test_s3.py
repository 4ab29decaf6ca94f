"""S3 over days, and servers that differ from ours."""

import base64
import hashlib
import json
import os
import random
import sys
import tracemalloc
import urllib.parse

import boto3
import pytest

from infra import stopping
from infra.errors import InfraError, StorageUnavailable
from infra.storage import open_storage, s3_lease, s3_objects
from infra.storage.mlflow_s3 import mlflow_s3_settings
from tests.support import REPOSITORY

EXPIRED = 400, "ExpiredToken", "The provided token has expired."


@pytest.fixture(params=["file", "process"])
def log_in(request, relay, s3_server, tmp_path, monkeypatch):
    """Stores new temporary credentials. The server lets all earlier ones expire."""
    sts = boto3.session.Session().client("sts", endpoint_url=s3_server)
    keys, config, issued = tmp_path / "keys", tmp_path / "config", []
    program = f"{sys.executable} -S -c 'print(open(\"{keys}\").read())'"
    if request.param == "process":
        config.write_text(f"[default]\ncredential_process = {program}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(config))
    shared = keys if request.param == "file" else tmp_path / "absent"
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(shared))
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.delenv(name)

    def log_in(store=True):
        role = sts.assume_role(RoleArn="arn:aws:iam::0:role/studies", RoleSessionName="test")
        new = {
            name: role["Credentials"][name] for name in role["Credentials"].keys() - {"Expiration"}
        }
        issued.append(new["SessionToken"])
        profile = (
            "[default]\naws_access_key_id={AccessKeyId}\n"
            "aws_secret_access_key={SecretAccessKey}\naws_session_token={SessionToken}"
        )
        if store:
            keys.write_text(
                profile.format(**new)
                if request.param == "file"
                else json.dumps({"Version": 1, **new})
            )

    relay.quirk = lambda request: request.headers["X-Amz-Security-Token"] in issued[:-1] and EXPIRED
    log_in()
    return log_in


def test_renewed_credentials_are_picked_up_or_waited_for(log_in, bucket, monkeypatch):
    storage = open_storage(bucket)
    storage.write("a", b"1")
    log_in()
    assert storage.exists("a")

    log_in(store=False)
    with pytest.raises(StorageUnavailable, match=r"token has expired\.\); renew the credentials"):
        storage.exists("a")
    monkeypatch.setattr(stopping, "sleep", lambda _seconds: log_in())
    assert open_storage(bucket, patience_seconds=60).read("a") == b"1"


def test_wrong_credentials_are_refused_without_waiting(bucket, monkeypatch, caplog):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-secret")
    with pytest.raises(StorageUnavailable, match=r"SignatureDoesNotMatch: The .* the credentials"):
        open_storage(bucket, patience_seconds=5).exists("a")
    assert "waiting" not in caplog.text


@pytest.mark.parametrize(
    "refusal",
    [
        (403, "RequestTimeTooSkewed", "The difference between the clocks is too large."),
        (403, "AccessDenied", "Not authorized to perform kms:GenerateDataKey."),
        (400, "XMinioAdminBucketQuotaExceeded", "Bucket quota exceeded"),
        (501, "NotImplemented", "A header you provided is not implemented."),
    ],
)
def test_a_refusal_keeps_the_servers_words_and_blames_no_credentials(relay, bucket, refusal):
    relay.quirk = lambda request: refusal
    for request in lambda s3: s3.write("a", b"1"), lambda s3: s3.exists("a"):
        with pytest.raises(StorageUnavailable, match="S3 refused") as error:
            request(open_storage(bucket))
        assert f"{bucket}/a ({refusal[1]}: {refusal[2]})" in str(error.value)
        assert "credentials" not in str(error.value)


def test_large_uploads_go_in_parts(relay, bucket, s3_server, tmp_path, monkeypatch):
    part = 5 * 2**20  # The least that S3 takes.
    monkeypatch.setattr(s3_objects, "MULTIPART_BYTES", part)
    monkeypatch.setattr(s3_objects, "PART_BYTES", part)
    relay.quirk = lambda request: len(request.body) > part and (400, "EntityTooLarge", "Too large")
    storage, path, content = open_storage(bucket), tmp_path / "a", random.randbytes(part + 1)
    path.write_bytes(content)
    storage.write("bytes", content)
    storage.write_file("file", path)
    assert storage.read("bytes") == storage.read("file") == content
    assert storage.holds("file", path)

    relay.quirk = lambda request: "partNumber=2" in request.path and (400, "Refused", "No")
    with pytest.raises(StorageUnavailable, match="Refused"):
        storage.write_file("failed", path)
    s3 = boto3.session.Session().client("s3", endpoint_url=s3_server)
    assert not s3.list_multipart_uploads(Bucket=storage.objects.bucket, Prefix="failed").get(
        "Uploads"
    )


def test_a_file_is_sent_and_fetched_without_being_held_in_memory(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(s3_objects, "MULTIPART_BYTES", 5 * 2**20)
    monkeypatch.setattr(s3_objects, "PART_BYTES", 5 * 2**20)
    storage, path, size = open_storage(bucket), tmp_path / "a", 48 * 2**20
    path.write_bytes(bytes(size))
    assert not storage.exists("a")
    tracemalloc.start()
    try:
        storage.write_file("a", path)
        with storage.borrowed("a") as copy:
            assert copy.stat().st_size == size
        assert tracemalloc.get_traced_memory()[1] < size / 2
    finally:
        tracemalloc.stop()


def test_a_crashed_study_is_resumed_on_a_server_that_refuses_quoted_etags(
    relay, bucket, monkeypatch
):
    monkeypatch.setattr(s3_lease, "SILENCE_SECONDS", 0.2)
    monkeypatch.setattr(s3_lease, "BEAT_SECONDS", 0.05)
    refusal = 412, "PreconditionFailed", ""
    relay.quirk = lambda request: '"' in request.headers.get("If-Match", "") and refusal
    storage = open_storage(bucket)
    storage.write(s3_lease.KEY, b"a driver that crashed")
    with storage.claim_journal() as journal:
        journal.append(b"1\n")
        first_beat = storage.read(s3_lease.KEY)
        assert any(storage.read(s3_lease.KEY) != first_beat for _ in range(5000))
    assert storage.read("ledger.jsonl") == b"1\n"


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
@pytest.mark.parametrize("fault", ["ignores", "refuses"])
def test_a_server_without_conditions_is_refused_at_the_start(relay, bucket, header, fault):
    def quirk(request):
        if fault == "refuses" and header in request.headers:
            return 501, "NotImplemented", f"{header} is not implemented"
        del request.headers[header]
        return None

    relay.quirk, storage = quirk, open_storage(bucket, patience_seconds=5)
    with (
        pytest.raises(InfraError, match=f"{fault} .*{header}.* two drivers"),
        storage.claim_journal(),
    ):
        pass
    assert storage.sizes() == {}


def test_erasing_removes_the_folders_that_consoles_make(bucket):
    storage = open_storage(bucket)
    storage.objects.put("study/empty/", b"")
    storage.child("study").erase()
    assert storage.children() == []


def test_mlflow_reaches_the_storages_server_without_a_checksum(
    relay, bucket, tmp_path, monkeypatch
):
    from mlflow.store.artifact import s3_artifact_repo

    def quirk(request):
        if any(
            name.lower().startswith(("x-amz-checksum", "x-amz-trailer")) for name in request.headers
        ):
            return 400, "InvalidArgument", "Unsupported header"
        return None

    relay.quirk = quirk
    monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", "http://127.0.0.1:9")
    s3_artifact_repo._cached_get_s3_client.cache_clear()
    (tmp_path / "a").write_bytes(b"1")
    before = dict(os.environ), boto3.DEFAULT_SESSION
    with mlflow_s3_settings(bucket):
        s3_artifact_repo.S3ArtifactRepository(f"{bucket}/run").log_artifact(tmp_path / "a")
    s3_artifact_repo._cached_get_s3_client.cache_clear()
    assert open_storage(bucket).read("run/a") == b"1"
    assert (dict(os.environ), boto3.DEFAULT_SESSION) == before
    with mlflow_s3_settings(None):  # A tracking server's own bucket may well be elsewhere.
        assert urllib.parse.urlsplit(os.environ["MLFLOW_S3_ENDPOINT_URL"]).port == 9


def test_the_lifecycle_rule_of_the_docs_is_accepted_by_a_versioned_bucket(bucket):
    page = (REPOSITORY / "docs/storage.md").read_text()
    rules = json.loads(page.partition("```json")[2].partition("```")[0])
    s3, name = boto3.session.Session().client("s3"), open_storage(bucket).objects.bucket
    s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})

    def add_md5(request, **_):  # Our MinIO insists on it here, and boto3 no longer sends it.
        request.headers["Content-MD5"] = base64.b64encode(
            hashlib.md5(request.body).digest()
        ).decode()

    s3.meta.events.register("before-sign.s3.PutBucketLifecycleConfiguration", add_md5)
    s3.put_bucket_lifecycle_configuration(Bucket=name, LifecycleConfiguration=rules)
    (rule,) = s3.get_bucket_lifecycle_configuration(Bucket=name)["Rules"]
    assert rule["NoncurrentVersionExpiration"] == {"NoncurrentDays": 1}
