"""The files that a run has in MLflow. Participants' data leave the output folder only if the user has asked."""

from pathlib import Path
from typing import TYPE_CHECKING

from inherited_learned.components.catalog import ENV_OF_PEOPLE
from inherited_learned.runs.storage.checking import looks_whole
from inherited_learned.runs.storage.folder import (
    ANALYSIS_FILES,
    AUDIT_PAGE,
    AUDIT_RECORD,
    LATENTS,
    Manifest,
    Results,
    RunFolder,
)
from inherited_learned.runs.storage.notes import Filing
from inherited_learned.runs.tracking.store import Store

if TYPE_CHECKING:
    from mlflow.entities import Run
    from mlflow.store.artifact.artifact_repo import ArtifactRepository

_DAMAGED, _PARTICIPANTS = "files.damaged", "files.participant_data"
_FIGURES_OF_GROUPS = (
    *("training", "probes", "lesions", "pca", "tsne"),
    *("encounters", "inference", "habits", "signal", "penalty_path", "bottlenecks", "update_rules", "graph"),
)
# Those of an analysis's files from which no participant's trials or traits can be read. Any other may hold some.
_IMPERSONAL = ("results.json", AUDIT_PAGE, AUDIT_RECORD, *(f"figures/{name}.png" for name in _FIGURES_OF_GROUPS))


def needs_upload(store: Store, run: "Run", folder: RunFolder, *, is_sound: bool) -> bool:
    """Whether the files are out of date although the results are not. `is_sound` says that the folder has no damage."""
    tags = run.data.tags
    if tags.get(_DAMAGED) and is_sound:
        return True
    if store.artifacts and _stays_inside(store, run) and not (store.artifacts / run.info.run_id).is_dir():
        return True
    if _PARTICIPANTS not in tags:  # version 0.1.0 uploaded everything, which stays until the user says otherwise
        return _asked(folder) is False and not _stays_inside(store, run)
    return tags[_PARTICIPANTS] != _participant_data(store, run, folder)


def upload(store: Store, run: "Run", folder: RunFolder, manifest: Manifest, results: Results) -> dict[str, str]:
    """Returns the tags that say what is left out: as missing or damaged, or as participants' data."""
    repository, home = _repository(store, run), folder.analysis_folder(results.analysis)
    tags = {_PARTICIPANTS: _participant_data(store, run, folder)}
    names = _analysis_files(home)
    if tags[_PARTICIPANTS] == "withheld":
        names = [name for name in names if not _is_personal(name, manifest)]
        _withdraw(repository, folder, manifest)
    files = {name: home / name for name in names}
    for name in ("config.yaml", "run.json", "checkpoints/untrained.pt", "checkpoints/trained.pt"):
        files[name] = folder.path / name
    damaged = set(folder.damaged_outputs(results.analysis))
    for name, path in files.items():
        if path.suffix == ".json" or looks_whole(path):
            repository.log_artifact(str(path), name.rpartition("/")[0] or None)
        else:
            damaged.add(path)
    if damaged or run.data.tags.get(_DAMAGED):
        tags[_DAMAGED] = ", ".join(sorted(path.name for path in damaged))
    return tags


def _analysis_files(home: Path) -> list[str]:
    pages = [name for name in ANALYSIS_FILES if (home / name).exists()]
    figures = sorted(f"figures/{path.name}" for path in home.glob("figures/*.png"))
    return ["results.json", "arrays.npz", *pages, *figures]


def _is_personal(name: str, manifest: Manifest) -> bool:
    """Simulations and the public mice have no participants. Any data of the user's own may."""
    if name == LATENTS:  # it copies the user's table, whatever they have called that
        return True
    is_of_animals = manifest.data_source == "real" and manifest.params["env"] != ENV_OF_PEOPLE
    if manifest.data_source == "simulated" or is_of_animals:
        return False
    return name not in _IMPERSONAL


def _withdraw(repository: "ArtifactRepository", folder: RunFolder, manifest: Manifest) -> None:
    """Delete the store's copies of participants' data, from whichever of the folder's analyses they came."""
    ours = {name for home in folder.path.glob("analyses/*") for name in _analysis_files(home)}
    personal = {name for name in ours if _is_personal(name, manifest)}
    if not personal:
        return
    for stored in (*repository.list_artifacts(), *repository.list_artifacts("figures")):
        if stored.path in personal:
            repository.delete_artifacts(stored.path)


def _asked(folder: RunFolder) -> bool | None:
    filing = Filing.of(folder)
    return filing.participant_data if filing else None


def _participant_data(store: Store, run: "Run", folder: RunFolder) -> str:
    return "included" if _stays_inside(store, run) or _asked(folder) else "withheld"


def _stays_inside(store: Store, run: "Run") -> bool:
    """Whether the run's files are kept in the output folder. An experiment made by hand may keep them elsewhere."""
    if store.own_database is None or store.artifacts is None:
        return False
    return run.info.artifact_uri.startswith(f"{store.artifacts.as_uri()}/")


def _repository(store: Store, run: "Run") -> "ArtifactRepository":
    """Not the client's, which remembers a run's first place, and so would write a copy's files over the original's."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    return get_artifact_repository(run.info.artifact_uri, tracking_uri=store.client.tracking_uri)
