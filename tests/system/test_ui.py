import os
import shutil

import pytest

from inherited_learned.runs.tracking.publish import publish
from tests.helpers import COMMAND, TINY, answers, free_port, run_here, started, tracked, tracking_server, wait_until
from tests.runs.test_shared_store import check_participants_data_follow_the_key

pytestmark = pytest.mark.system
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1500,950"
)

# Of each run's name, the characters that lie within its cell, less one for the ellipsis.
VISIBLE_NAMES = """[...document.querySelectorAll('.ag-cell a')].filter(a => a.innerText.includes('-gru-')).map(link => {
    const text = document.createTreeWalker(link, NodeFilter.SHOW_TEXT).nextNode(), range = document.createRange();
    const edge = Math.min(link.getBoundingClientRect().right, link.closest('.ag-cell').getBoundingClientRect().right);
    return [...text.data].filter((_, index) => {
        range.setStart(text, index);
        range.setEnd(text, index + 1);
        return range.getBoundingClientRect().right <= edge;
    }).slice(0, -1).join('');
})"""


@pytest.fixture
def browser(needs, tmp_path):
    from selenium import webdriver

    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    needs(chromium and driver, "chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    only_here = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    for flag in [*FLAGS.split(), only_here, f"--user-data-dir={tmp_path}/profile"] + ["--no-sandbox"] * (
        os.geteuid() == 0
    ):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


def test_the_ui_shows_a_moved_sweeps_runs_curves_and_figures(out, tmp_path, browser):
    run_here(out, *TINY, "train.epochs=30", "analysis=quick", "seed=0,1", "train.lr=0.0001,0.00015")
    publish(out)
    moved, port = out.rename(tmp_path / "déplacé ici"), free_port()

    def shows(page, script, name, search=None):
        runs = f"http://127.0.0.1:{port}/#/experiments/{run.info.experiment_id}/runs"
        browser.get(f"{runs}{page}?workflowType=machine_learning")
        if search:
            box = "input[placeholder='Search metric charts']"
            wait_until(lambda: browser.find_elements("css selector", box), seconds=90)[0].send_keys(search)
        try:
            return wait_until(lambda: browser.execute_script(f"return {script}"), seconds=90, pause=0.5)
        finally:
            browser.save_screenshot(tmp_path / f"{name}.png")

    with started([*COMMAND, "ui", f"output_dir={moved}", f"port={port}"]):
        wait_until(lambda: answers(f"http://127.0.0.1:{port}"), pause=0.5)
        run = tracked(moved)[1][0]
        assert shows("", f"new Set({VISIBLE_NAMES}).size == 4", "runs")
        curve = "[...document.querySelectorAll('.js-plotly-plot')].some(plot => plot.data?.[0]?.y?.length == 30)"
        assert shows(f"/{run.info.run_id}/model-metrics", curve, "curves", search="train/")
        figure = "[...document.images].some(image => image.naturalWidth == 1200)"
        assert shows(f"/{run.info.run_id}/artifacts/figures/training.png", figure, "figure")


def test_a_server_gets_participants_data_only_when_asked(tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    with tracking_server(tmp_path, port):
        check_participants_data_follow_the_key(tmp_path / "out", tmp_path / "people.csv")
