import pytest

from infra.errors import holds_login, redact

PASSWORDS = [
    "a/b",
    "p@ss",
    "a#b",
    "a?b",
    "/ab",
    "1234/ab",
    "a@b/c@d",
    "a:b",
    "a b",
    "a,b;c'",
    "a%2Fb",
]


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize("scheme", ["postgresql+psycopg2", "https", "s3"])
@pytest.mark.parametrize("user", ["me", "me@lab.org", ""])
def test_a_login_is_cut_whatever_its_password_holds(scheme, user, password):
    url = f"{scheme}://{user}:{password}@db:5432/runs"
    assert holds_login(url)
    assert redact(f"at '{url}', by me@lab.org") == f"at '{scheme}://db:5432/runs', by me@lab.org"


@pytest.mark.parametrize(
    "text",
    [
        "http://mlflow:5000/#/experiments/1",
        "http://mlflow:5000/users/me@lab.org",
        "https://lab.org:444/@me",
        "https://hub.example/timm/vgg16@main",
        "http://[::1]:5001/a@b",
        "http://host:81/?user=me@lab.org",
        "postgresql://db:5432/runs?user=me@lab",
        "s3://bucket/me@lab/12:30/face@2x.png",
        "sqlite:////home/me@lab/mlflow.db",
        "file:///C:/faces/a@b",
        "cannot reach http://host:8265: ask me@lab.org",
        "http://host:81,http://lab.org/@me",
    ],
)
def test_a_url_without_a_login_is_left_as_it_is(text):
    assert (redact(text), holds_login(text)) == (text, False)


def test_secrets_in_queries_and_variables_are_cut(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "mysql://me:long/secret@db/x")
    message = "https://token@h/x?a=1&sslpassword=a#b&X-Amz-Signature=c test-secret-key long/secret"
    assert redact(message) == "https://h/x?a=1&sslpassword=***&X-Amz-Signature=*** *** ***"
