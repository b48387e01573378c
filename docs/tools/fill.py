"""Write each generated value into the pages that ask for it.

A page asks for a number or a word with `0.41<!--name-->`, and for a table or a passage with the two lines
`<!-- begin name -->` and `<!-- end -->`. What stands there is replaced.
"""

import re
from pathlib import Path

from docs.tools import casebook, constants, docstrings, keys, stored
from docs.tools.formats import ROOT

WORD = re.compile(r"[\w.,%`?+−-]+<!--(?P<name>[\w./]+)-->")
BLOCK = re.compile(r"^<!-- begin (?P<name>\S+) -->\n.*?^<!-- end -->$", re.MULTILINE | re.DOTALL)


def pages() -> list[Path]:
    """Those that are written by hand. The papers' tables come from `make publish`."""
    found = [page for page in (ROOT / "docs").rglob("*.md") if not {"results", "stored"} & set(page.parts[-3:-1])]
    return [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(found)]


def all_values() -> dict[str, str]:
    return casebook.values() | constants.values() | docstrings.values() | keys.values() | stored.values()


def filled(text: str, values: dict[str, str]) -> str:
    text = WORD.sub(lambda match: f"{values[match['name']]}<!--{match['name']}-->", text)
    return BLOCK.sub(lambda match: f"<!-- begin {match['name']} -->\n\n{values[match['name']]}\n\n<!-- end -->", text)


def main() -> None:
    values = all_values()
    for page in pages():
        page.write_text(filled(page.read_text(encoding="utf-8"), values), encoding="utf-8")


if __name__ == "__main__":
    main()
