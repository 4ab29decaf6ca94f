"""MLflow's pages and the report, in headless Chromium. Screenshots stay in the test's folder."""

import os
import re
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
    expect.set_options(timeout=45_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1700, "height": 1100})
        page.set_default_timeout(45_000)
        yield page
        browser.close()


def test_the_report_opens_offline_with_all_its_pictures(finished, page, tmp_path):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((finished.storage / "tiny/results/report.html").as_uri())
    page.screenshot(path=tmp_path / "report.png", full_page=True)
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == 4
    assert min(widths) > 100
    assert [url.partition(":")[0] for url in requested if not url.startswith("data:")] == ["file"]


def test_trials_are_compared_in_mlflow(finished, page, tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with hpo(finished.folder, "ui", "--port", port) as ui:
        ui.until(lambda: answers(f"{url}/health"))
        try:
            page.goto(re.search(r"tiny: (\S+)", ui.output)[1])
            rows = page.locator(".ag-center-cols-container .ag-row")
            expect(rows).to_have_count(5)
            for column in "best_fid", "epochs_trained", "state", "alpha":
                expect(page.get_by_role("columnheader", name=column).first).to_be_visible()
            expect(
                page.locator('.ag-center-cols-container .ag-row[row-index="1"]')
            ).to_contain_text("completed")
            page.screenshot(path=tmp_path / "table.png")

            page.goto(page.url + "&compareRunsMode=CHART")
            expect(page.locator(".parcoords").first).to_contain_text("generator_lr")
            expect(page.locator(".scatterlayer .trace").first).to_be_attached()
            page.screenshot(path=tmp_path / "charts.png")
            page.get_by_text("Parallel Coordinates").first.hover()
            page.mouse.wheel(0, 950)  # A chart is drawn when it comes into view.
            page.wait_for_function(
                "[...document.querySelectorAll('img[src^=blob]')]"
                ".filter(image => image.naturalWidth).length >= 4"
            )
            page.screenshot(path=tmp_path / "images.png")

            page.goto(page.url.replace("compareRunsMode=CHART", "compareRunsMode=TABLE"))
            for row in 1, 2, 3:
                page.locator(f'.ag-row[row-index="{row}"] input[type=checkbox]').first.click()
            page.get_by_role("button", name="Compare", exact=True).click()
            expect(page.get_by_text("Comparing 3 Runs").first).to_be_visible()
            expect(page.get_by_text("Parallel Coordinates Plot").first).to_be_visible()
        finally:
            page.screenshot(path=tmp_path / "compared.png")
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
