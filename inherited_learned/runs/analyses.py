"""Which study each kind of run gets: its analysis steps, and its audit."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from inherited_learned.analysis.findings import LABELS, STAGES, Findings, prefixed
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.targets import MOST_CLASSES
from inherited_learned.data.splits import hold_out_fraction
from inherited_learned.errors import InputError
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.families.arena import ArenaFamily
from inherited_learned.runs.families.choices import ChoiceFamily
from inherited_learned.runs.families.episodes import EpisodeFamily
from inherited_learned.runs.families.family import Family
from inherited_learned.runs.families.maze import MazeFamily
from inherited_learned.runs.storage.folder import AUDIT_PAGE, LATENTS
from inherited_learned.runs.storage.stages import Stage, cached, metric_words
from inherited_learned.studies.arena.audit import audit_integrator
from inherited_learned.studies.arena.study import GridSettings, GridStudy, grid_steps
from inherited_learned.studies.choices.study import ChoiceStudy, choice_steps, own_labels
from inherited_learned.studies.maze.dynamics import at_checkpoint
from inherited_learned.studies.maze.steps import is_large as is_large
from inherited_learned.studies.maze.steps import steps_for
from inherited_learned.studies.maze.study import AnalysisSettings, Study
from inherited_learned.studies.policy_audit import audit_policy

log = logging.getLogger(__name__)

_AUDITED_TRIALS = 50_000, 50_000


def steps(run: Family, analysis: Analysis) -> dict[str, Stage]:
    """The steps of this analysis, by name. They can be stored singly, and run in any order or at once."""
    audited = analysis.reaches("full") and run.epochs > 0
    found: dict[str, Stage] = {"audit": partial(_audit_step, run, analysis)} if audited else {}
    match run:
        case MazeFamily():
            return _maze_steps(run, analysis) | found
        case ChoiceFamily():
            return _choice_steps(run, analysis) | found
        case ArenaFamily():
            return _arena_steps(run, analysis) | found
    return found


def audit(run: Family, analysis: Analysis | None) -> Report:
    """The report that a full analysis keeps as `audit.html`."""
    settings = analysis.settings if analysis else {}
    seed = settings.get("seed", 0)
    match run:
        case MazeFamily():
            return _maze_audit(run, seed)
        case ChoiceFamily():
            return _choice_audit(run, seed)
        case ArenaFamily():
            return _arena_audit(run, seed)
        case EpisodeFamily():
            return _episode_audit(run, seed, settings.get("kinds") or {})
    raise TypeError(f"There is no audit for a {type(run).__name__}.")


def _audit_step(run: Family, analysis: Analysis) -> Findings:
    try:
        report = audit(run, analysis)
    except InputError as error:  # too little data for an audit must not cost the rest of the analysis
        log.warning("there is no audit: %s", error)
        return Findings({})
    words = metric_words(report.findings)  # a user's label may hold signs that MLflow refuses
    named = replace(report, findings={words[label]: finding for label, finding in report.findings.items()})
    page = np.frombuffer(report.to_html().encode(), dtype=np.uint8)
    return Findings(prefixed("audit", named.metrics()), {AUDIT_PAGE: page})


def _episode_audit(run: EpisodeFamily, seed: int, kinds: dict[str, str]) -> Report:
    """Of every label. One that has no entry in `kinds` is read as `audit()` would read it."""
    episodes, held_out, settings = run.task.episodes, run.task.held_out, run.settings
    if not episodes.labels:
        raise InputError("This run has nothing to audit. Give its episodes labels.")
    groups = episodes.groups
    return audit_policy(
        *(run.model(), run.model(trained=False), run.untrained, episodes, held_out),
        labels={name: kinds.get(name) for name in episodes.labels},
        chunk_length=None if settings.carry_state else settings.chunk_length,
        title=run.name,
        seed=seed,
        by_group=groups is not None and not np.isin(groups[held_out], groups[~held_out]).any(),
    )


def _maze_steps(run: MazeFamily, analysis: Analysis) -> dict[str, Stage]:
    params, settings = run.params, AnalysisSettings(**analysis.settings)
    models = {stage: run.model(trained=stage == "trained") for stage in STAGES}
    split = hold_out_fraction(len(run.task.episodes), params["env.validation_fraction"], params["env.split_seed"])
    study = Study(run.task, models, run.settings, params["train.pseudocount"], settings, split)

    def recall(name: str) -> Findings:
        return cached(found[name], run.folder.step_file(analysis, name))

    unbound = steps_for(analysis.level, settings, recall)
    found: dict[str, Stage] = {name: partial(step, study) for name, step in unbound.items()}
    ends = {0: partial(recall, "node-untrained"), run.epochs: partial(recall, "node-trained")}
    for epoch in run.kept_epochs if analysis.level == "dynamics" else ():
        found[f"epoch-{epoch}"] = partial(at_checkpoint, study, epoch, run.model(epoch=epoch), ends.get(epoch))
    return found


def _maze_audit(run: MazeFamily, seed: int) -> Report:
    task, labels, settings = run.task, run.task.episodes.labels, run.settings
    kinds = {task.maze.axis: "number"} | {name: "class" for name in LABELS if name in labels}
    if "visit_bits" in labels:  # with all six labels the audit would take well over a minute
        kinds["visit_bits"] = "vector"
        del kinds["previous_action"], kinds["arm"]
    if task.maze.nodes > MOST_CLASSES:
        del kinds["node"]
    return audit_policy(
        *(run.model(), run.model(trained=False), run.untrained, task.episodes, task.held_out),
        labels=kinds,
        chunk_length=None if settings.carry_state else settings.chunk_length,
        title=run.name,
        seed=seed,
    )


def _choice_steps(run: ChoiceFamily, analysis: Analysis) -> dict[str, Stage]:
    def export() -> Findings:
        from inherited_learned.reports.latent_table import to_tsv

        return Findings({}, {LATENTS: np.frombuffer(to_tsv(run.latents()), dtype=np.uint8)})

    if not analysis.reaches("quick"):
        return {}
    study = ChoiceStudy(run.task, run.model(), run.agent, run.fitted, analysis.settings["seed"])
    found = choice_steps(study, lesions=analysis.reaches("probes"))
    return found | ({"export": export} if isinstance(study.model, DisRNN) and not run.task.agent else {})


def _choice_audit(run: ChoiceFamily, seed: int) -> Report:
    episodes, model = run.task.episodes, run.model()
    labels = {name: episodes.labels[name] for name in ("context", "pair") if name in episodes.labels}
    if (session := episodes.labels["session"]).max() > 0:  # a code may change its sign with each set of stimuli
        last = session == session.max()
        labels |= {f"{name}_last_session": np.where(last, each.astype(int), -1) for name, each in labels.items()}
    kinds = dict.fromkeys(labels, "class")
    study = ChoiceStudy(run.task, model, run.agent, run.fitted)
    for name, values in (study.agent_variables(episodes) | own_labels(episodes)).items():
        words = values.dtype.kind == "U" or len(np.unique(values[:100_000])) == 2
        labels[name] = np.unique(values, return_inverse=True)[1] if words else values
        kinds[name] = "class" if words else "number"
    if not labels:
        raise InputError("This run has nothing to audit. Set env.model, env.context or env.labels.")
    return audit_policy(
        *(model, run.model(trained=False), run.untrained, replace(episodes, labels=labels), run.task.held_out),
        labels=kinds,
        chunk_length=None,
        title=run.name,
        seed=seed,
        steps=_AUDITED_TRIALS,
        by_group=episodes.groups is not None,
    )


def _arena_steps(run: ArenaFamily, analysis: Analysis) -> dict[str, Stage]:
    models = {stage: run.model(trained=stage == "trained") for stage in (STAGES if run.epochs else STAGES[:1])}
    study = GridStudy(run.task, models, GridSettings(**analysis.settings), run.params["seed"])
    return {name: partial(step, study) for name, step in grid_steps(analysis.level, study).items()}


def _arena_audit(run: ArenaFamily, seed: int) -> Report:
    if not run.epochs:
        raise InputError(f"{run.name} was not trained, so there is nothing to audit. Set train.epochs.")
    return audit_integrator(run.model(), run.model(trained=False), run.untrained, run.task, title=run.name, seed=seed)
