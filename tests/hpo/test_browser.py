"""MLflow's own pages and the report, in headless Chromium. Screenshots stay in the test's folder."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import requests
import torch
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright

import hpo as api
from tests.servers import answers, free_port, program
from tests.support import Process, hpo

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
QUIET += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--enable-unsafe-swiftshader"]


@pytest.fixture
def page():
    chromium = program("chromium")
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1700, "height": 1100})
        page.set_default_timeout(90_000)
        yield page
        browser.close()


def test_the_report_opens_offline_with_all_its_pictures(finished, page, tmp_path):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((finished.storage / "tiny/results/report.html").as_uri())
    page.screenshot(path=tmp_path / "report.png", full_page=True)
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == 5
    assert min(widths) > 100
    assert [url.partition(":")[0] for url in requested if not url.startswith("data:")] == ["file"]


def test_trials_are_compared_in_mlflow(finished, page, tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with hpo(finished.folder, "ui", "--port", port) as ui:
        ui.until(lambda: answers(f"{url}/health"))
        experiment = MlflowClient(url).get_experiment_by_name("tiny").experiment_id
        try:
            page.goto(f"{url}/#/experiments/{experiment}/runs")
            expect(page.get_by_role("link", name="tiny").last).to_be_visible()
            page.wait_for_timeout(6000)
        finally:
            page.screenshot(path=tmp_path / "last.png")
        ui.popen.send_signal(signal.SIGINT)
        ui.finish()
    assert not answers(f"{url}/health")


def test_the_logged_winner_registers_and_serves(finished, exported, tmp_path):
    links, port = finished.study.mlflow_links(), free_port()
    client = MlflowClient(links["tracking_uri"], links["tracking_uri"])
    parent = client.get_run(links["runs"]["study"])
    assert parent.data.tags["data.fingerprint"] == finished.study.origin["data"]["fingerprint"]
    logged = {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert {"leaderboard.csv", "best.yaml", "curves.png", "report.html"} <= logged
    env = {
        "MLFLOW_TRACKING_URI": links["tracking_uri"],
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    register = f"import mlflow; mlflow.register_model({parent.data.tags['model_uri']!r}, 'faces')"
    Process([sys.executable, "-c", register], tmp_path, env).finish()
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", "models:/faces/1"]
    images = torch.rand(1, 3, 32, 40) * 2 - 1
    with Process(
        [*command, "--env-manager", "local", "-h", "127.0.0.1", "-p", port], tmp_path, env
    ) as server:
        server.until(lambda: answers(f"http://127.0.0.1:{port}/ping"))
        answer = requests.post(
            f"http://127.0.0.1:{port}/invocations", json={"inputs": images.tolist()}, timeout=60
        )
    assert answer.ok, answer.text
    expected = api.load_export(exported).generators.cpu().sketch_to_photo(images)
    np.testing.assert_allclose(answer.json()["predictions"]["translated"], expected, atol=1e-3)
