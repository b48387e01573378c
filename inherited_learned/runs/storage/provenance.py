"""Which code made a result."""

import hashlib
import json
import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

from inherited_learned import __version__

_PACKAGE = Path(__file__).resolve().parents[2]


@cache
def provenance() -> dict[str, str]:
    """The versions of this package, its main libraries and the machine."""
    source = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))))
    return {
        "version": __version__,
        "commit": _commit(),
        "source_digest": source.hexdigest()[:12],
        "python": platform.python_version(),
        "machine": platform.machine(),
        **{name: metadata.version(name) for name in ("torch", "numpy", "numba")},
    }


def _commit() -> str:
    """Of a checkout or a git install. A wheel has only its version and source digest."""
    try:
        if (_PACKAGE.parent / ".git").exists():
            command = ["git", "-C", str(_PACKAGE.parent), "describe", "--always", "--dirty", "--abbrev=12"]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        origin = json.loads(metadata.distribution("inherited-learned").read_text("direct_url.json") or "{}")
        return origin["vcs_info"]["commit_id"][:12]
    except (OSError, subprocess.CalledProcessError, KeyError, metadata.PackageNotFoundError):
        return "unknown"
