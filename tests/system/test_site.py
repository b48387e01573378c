"""The manual as a site: built strictly, and opened from the disk in a browser that can reach no other host."""

import re
import subprocess
import sys

import pytest

from tests.helpers import ROOT, wait_until
from tests.system.test_ui import browser  # noqa: F401

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("site")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--site-dir", folder], cwd=ROOT, check=True)
    return folder


def test_no_page_loads_anything_from_another_host(site):
    pages = list(site.rglob("*.html"))
    assert site / "index.html" in pages
    for page in pages:
        assert not re.findall(r'<(?!a )\w+ [^>]*(?:src|href)="(?:https?:)?//', page.read_text(encoding="utf-8")), page


def test_search_finds_a_config_key_and_a_link_leads_to_an_example(site, browser):  # noqa: F811
    def found():
        links = browser.find_elements("css selector", ".md-search-result__link")
        return any("/reference/keys.html" in link.get_attribute("href") for link in links)

    browser.set_window_size(1400, 900)
    browser.get((site / "index.html").as_uri())
    assert browser.execute_script("return [...document.images].every(image => image.naturalWidth)")
    browser.find_element("css selector", ".md-search__input").send_keys("rollout_steps")
    wait_until(found)
    browser.save_screenshot(site.parent / "search.png")
    browser.get((site / "how-to" / "extend.html").as_uri())
    browser.find_element("link text", "examples/lab").click()
    wait_until(lambda: "class LeakyUnits" in browser.find_element("css selector", "article").text)


def test_an_equation_is_displayed(site, browser):  # noqa: F811
    browser.get((site / "method" / "audit.html").as_uri())
    above, below = browser.find_elements("css selector", "math mfrac")[0].find_elements("xpath", "*")
    assert above.rect["y"] + above.rect["height"] <= below.rect["y"]
