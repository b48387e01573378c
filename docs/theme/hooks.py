"""Let the pages link to any file of the repository, as they can when they are read as plain files.

MkDocs sees only docs/. So the README becomes the home page, and each other file or folder that a page links to becomes
a page under files/ that shows its text. A block of `math` becomes MathML, which a browser shows with no script.
"""

import posixpath
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
CODE_OR_LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?P<path>[^)#:\s]+)(?P<anchor>#[^)]*)?\)", re.DOTALL)
MATH = re.compile(r"^```math\n(.*?)```$", re.DOTALL | re.MULTILINE)
LANGUAGES = {".py": "python", ".yaml": "yaml", ".cff": "yaml", ".toml": "toml", ".csv": "text", ".txt": "text"}
AT_THE_ROOT = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
ROWS_SHOWN = 15  # of a CSV file


def on_files(files, config):
    for name, page in AT_THE_ROOT.items():
        files.append(File.generated(config, page, abs_src_path=str(ROOT / name)))
    linked = {
        _target(page, match["path"])
        for page in files.documentation_pages()
        for match in CODE_OR_LINK.finditer(page.content_string)
        if match["path"]
    }
    for path in sorted(linked):
        # A path that does not exist gets no page, so that MkDocs reports the link.
        if _place(path).startswith("files/") and not path.startswith("..") and (ROOT / path).exists():
            files.append(File.generated(config, _place(path), content=_listing(path)))
    return files


def on_page_markdown(markdown, page, config, files):
    def relinked(match):
        if not match["path"]:
            return match[0]
        place = _place(_target(page.file, match["path"]))
        return f"]({posixpath.relpath(place, posixpath.dirname(page.file.src_uri) or '.')}{match['anchor'] or ''})"

    return MATH.sub(_equation, CODE_OR_LINK.sub(relinked, markdown))


def _equation(match: re.Match) -> str:
    return f'<div class="equation">{convert(match[1], display="block")}</div>'


def _target(page: File, link: str) -> str:
    """Where a page's link leads, from the root of the repository."""
    folder = "" if page.src_uri in AT_THE_ROOT.values() else posixpath.dirname(f"docs/{page.src_uri}")
    return posixpath.normpath(posixpath.join(folder, link))


def _place(path: str) -> str:
    """Where the site has a file of the repository."""
    if path in AT_THE_ROOT:
        return AT_THE_ROOT[path]
    return path.removeprefix("docs/") if path.startswith("docs/") else f"files/{path}.md"


def _listing(path: str) -> str:
    """A page with a file's text, or with that of each source file in a folder."""
    target, title = ROOT / path, f"---\ntitle: {path}\n---\n# `{path}`\n\n"
    if target.is_file():
        return title + _fenced(target)
    inside = sorted(file.relative_to(target) for file in target.rglob("*") if file.suffix in LANGUAGES)
    sources = [file for file in inside if "outputs" not in file.parts]
    return title + "\n".join(f"## `{file.as_posix()}`\n\n{_fenced(target / file)}" for file in sources)


def _fenced(file: Path) -> str:
    lines = file.read_text(encoding="utf-8").splitlines()
    if file.suffix == ".csv" and len(lines) > ROWS_SHOWN:
        lines[ROWS_SHOWN:] = [f"... and {len(lines) - ROWS_SHOWN:,} more rows"]
    return "\n".join([f"````{LANGUAGES.get(file.suffix, 'text')}", *lines, "````", ""])
