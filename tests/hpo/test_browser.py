"""MLflow's pages and the report, in headless Chromium. Screenshots stay in the test's folder."""

import os
import re
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import requests
import torch
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright

import hpo as api
from hpo.record.trial import ranked
from hpo.results.chart_style import DOTS_AN_INCH, WIDTH_INCHES
from hpo.workflows.ui import sync_study
from tests.hpo.made_up import made_up_study, published
from tests.servers import answers, free_port, program
from tests.support import PATIENCE_SECONDS, Process, hpo

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
QUIET += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--enable-unsafe-swiftshader"]


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(browser, tmp_path):
    page = browser.new_page(viewport={"width": 1700, "height": 1100})
    page.set_default_timeout(60_000)
    yield page
    page.screenshot(path=tmp_path / "last.png")
    page.close()


@pytest.mark.parametrize("width", [360, 1200])
def test_the_report_opens_offline_and_fits_the_screen(finished, page, tmp_path, width):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((finished.storage / "tiny/results/report.html").as_uri())
    page.screenshot(path=tmp_path / "report.png", full_page=True)
    assert [url.partition(":")[0] for url in requested if not url.startswith("data:")] == ["file"]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    sizes = page.eval_on_selector_all("img", "all => all.map(i => [i.naturalWidth, i.width])")
    charts = [shown / own for own, shown in sizes if own == round(WIDTH_INCHES * DOTS_AN_INCH)]
    assert (len(sizes), len(charts)) == (8, 5)
    assert min(charts) * DOTS_AN_INCH * 10 / 72 >= 10  # The height of 10-point text, in pixels.
    expect(page.locator("tr.winner")).to_contain_text(f"{finished.study.best.number} winner")
    for words in "lower is better", "A rung is an epoch":
        expect(page.locator("body")).to_contain_text(words)


def test_a_moved_storage_with_a_reused_name_and_a_confirmed_winner_in_mlflow(
    finished, page, tmp_path
):
    """The baseline is the worst of 13 trials, and `confirm` chose the second best."""
    old, port = tmp_path / "old", free_port()
    settings = {"epochs": 2, "pictured": [2], "scheduler": {"kind": "none"}}

    def score(config, epoch):
        return 300 / epoch if config["alpha"] == 10 else 50 + config["alpha"] / 3 + 9 / epoch

    made_up_study(old, score=lambda *_: 1.0, trials=2, **settings)
    sync_study("tiny", old)
    shutil.rmtree(old / "tiny")
    winner = ranked(made_up_study(old, score=score, trials=13, **settings).trials)[1]
    sync_study("tiny", old)
    storage = old.rename(tmp_path / "new? #1 50%41")
    sheet = (finished.storage / "tiny/results/winner.png").read_bytes()
    published(storage, winner=winner.number).storage.write("results/winner.png", sheet)

    with hpo(tmp_path, "ui", "--port", port, "--storage", storage) as ui:
        link = ui.until(lambda: re.search(r"tiny: (\S+)\n", ui.output))[1]
        assert answers(f"http://127.0.0.1:{port}/health")
        page.goto(link)
        expect(page.locator(".ag-center-cols-container .ag-row")).to_have_count(14)
        names = page.locator(".ag-pinned-left-cols-container")
        expect(names.locator('[row-index="1"]')).to_contain_text(f"{winner.number:03} winner")
        expect(names.locator('[row-index="2"]')).to_contain_text("000 baseline")
        cells = page.locator('.ag-center-cols-container [row-index="1"]')
        for text in "completed", f"{winner.score('fid'):.4g}", f"{winner.score('lpips'):.4g}":
            expect(cells.get_by_text(text, exact=True)).to_be_in_viewport()
        page.screenshot(path=tmp_path / "table.png")

        page.goto(page.url + "&compareRunsMode=CHART")
        expect(page.locator(".parcoords").first).to_contain_text("generator_lr")
        expect(page.locator(".scatterlayer .trace").first).to_be_attached()
        page.screenshot(path=tmp_path / "charts.png")
        page.get_by_text("Parallel Coordinates").first.hover()
        page.mouse.wheel(0, 850)  # A chart is drawn when it comes into view.
        cards = page.get_by_test_id("experiment-view-compare-runs-card")
        expect(cards.filter(has_text="winner and baseline").locator("img")).to_be_in_viewport()
        page.wait_for_function(
            "[...document.querySelectorAll('img[src^=blob]')]"
            ".filter(image => image.naturalWidth).length >= 5"
        )
        expect(cards.filter(has_text="validation")).to_contain_text("000 baseline")
        page.screenshot(path=tmp_path / "faces.png")

        page.goto(page.url.replace("compareRunsMode=CHART", "compareRunsMode=TABLE"))
        for row in 1, 2, 3:
            page.locator(f'.ag-row[row-index="{row}"] input[type=checkbox]').first.click()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.locator(".axis-title").last).to_have_text("best FID")

        ui.popen.kill()  # It gets no chance to end the server itself.
        deadline = time.monotonic() + PATIENCE_SECONDS
        while answers(f"http://127.0.0.1:{port}/health"):
            assert time.monotonic() < deadline
    assert not old.exists()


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
