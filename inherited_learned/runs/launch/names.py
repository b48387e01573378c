"""Short names for the runs of one sweep, which leave out what all of them share."""

import json
from collections import defaultdict
from collections.abc import Sequence

from inherited_learned.components.component import READS, SOURCE
from inherited_learned.runs.storage.folder import Manifest


def short_names(manifests: Sequence[Manifest]) -> tuple[list[str], str]:
    """Each run's stem with the overrides that tell it from the others, and then the overrides that they share."""
    changed = (key for manifest in manifests for key in manifest.changes | manifest.swept)
    overridden = dict.fromkeys(key for key in changed if not key.endswith((SOURCE, READS)))
    values: dict[str, set[str]] = defaultdict(set)
    for manifest in manifests:
        for key in overridden.keys() & manifest.params.keys():
            values[key].add(json.dumps(manifest.params[key]))
    varied = [key for key in overridden if len(values[key]) > 1]
    shared = {key: m.params[key] for key in overridden if key not in varied for m in manifests if key in m.params}
    one_source = len({manifest.data_source for manifest in manifests}) == 1
    names = []
    for manifest in manifests:
        own = [f"{key}={manifest.params[key]}" for key in varied if key in manifest.params]
        names.append(" ".join([manifest.stem, *own, *([] if one_source else _source(manifest))]))
    words = [f"{key}={value}" for key, value in shared.items()]
    return names, " ".join([*words, *(_source(manifests[0]) if one_source else [])])


def _source(manifest: Manifest) -> list[str]:
    return [] if manifest.data_source == "real" else [f"({manifest.data_source})"]
