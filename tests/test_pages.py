"""The manual's generated values are current, and its links lead somewhere."""

import re

import pytest

from docs.tools import fill
from tests.helpers import ROOT


def test_each_page_holds_what_the_code_and_the_stored_results_give():
    values = fill.all_values()
    texts = {page: page.read_text(encoding="utf-8") for page in fill.pages()}
    assert not [page for page, text in texts.items() if fill.filled(text, values) != text], "Run `make fill`."
    for page, text in texts.items():
        assert len(fill.WORD.findall(text)) + 2 * len(fill.BLOCK.findall(text)) == text.count("<!--"), page


def test_a_value_that_is_out_of_date_is_replaced_and_an_unknown_one_refused():
    text = "It is (−0.5<!--a-->), or `no`<!--b-->.\n<!-- begin c -->\nold\n<!-- end -->\n"
    wanted = "It is (1.0<!--a-->), or `yes`<!--b-->.\n<!-- begin c -->\n\nnew\n\n<!-- end -->\n"
    assert fill.filled(text, {"a": "1.0", "b": "`yes`", "c": "new"}) == wanted
    with pytest.raises(KeyError):
        fill.filled(text, {})


def test_no_link_is_dead():
    for page in [*fill.pages(), *(ROOT / "docs" / "results").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)$", target.read_text(encoding="utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], page


def test_no_message_or_comment_names_a_page_that_is_gone():
    folders = "inherited_learned", "benchmarks", "examples", "conf"
    for file in (file for folder in folders for file in (ROOT / folder).rglob("*") if file.suffix in (".py", ".yaml")):
        for name in re.findall(r"docs/[\w/-]+\.md", file.read_text(encoding="utf-8")):
            assert (ROOT / name).exists(), (file, name)
