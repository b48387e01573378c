import numpy as np
import pytest

import inherited_learned as il
from benchmarks.planted import built
from tests.auditing.cases import HOSTILE, Stock, sequences
from tests.system.test_ui import browser  # noqa: F401

pytestmark = pytest.mark.system


def test_the_report_opens_in_a_browser_with_markup_in_its_names(browser, tmp_path):  # noqa: F811
    name, episodes = HOSTILE.partition("\x1b")[0] + "</h2><script>document.title=2</script>", sequences()
    parts = np.split(episodes.observations, episodes.offsets[1:-1])
    labels = {
        name: [np.where(x[:, 0] > 0, name, "左") for x in parts],
        "heading": [np.arctan2(*x.T[1:]) for x in parts],
    }
    episodes = il.Episodes.from_arrays(parts, labels=labels)
    report = il.audit(built(Stock, 0), episodes, twins=2, kinds={"heading": "angle"}, title=f"</title>{name}")
    browser.get(report.save(tmp_path / "l'audit é.html").as_uri())
    browser.save_screenshot(tmp_path / "audit.png")

    def texts(selector):
        return [element.text for element in browser.find_elements("css selector", selector)]

    assert browser.title == f"</title>{name}" and texts(".label") == [name, "heading"]
    assert texts(".answers .verdict") == list(report.verdicts.values()) and name in texts(".sentence")[0]
    assert texts(".methods") == [report.methods] and f"erase {name}" in texts(".lesions b")
    assert browser.execute_script("return [...document.images].map(image => image.naturalWidth)") == [1500, 1500]
    assert (
        browser.execute_script("return document.scripts.length + performance.getEntriesByType('resource').length") == 0
    )
    browser.set_window_size(500, 900)
    assert browser.execute_script("return document.documentElement.scrollWidth <= window.innerWidth")
