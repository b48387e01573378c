"""Which study each kind of run gets: its analysis steps, and its audit."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from inherited_learned.analysis.findings import STAGES, Findings, prefixed
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.ladder import Source, Store
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.report.statistics import statistic_metrics
from inherited_learned.components.component import Component
from inherited_learned.data.splits import hold_out_fraction
from inherited_learned.envs.stepwise import agent_of
from inherited_learned.errors import InputError
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.runs.config.identity import ANALYSIS_VERSION, Analysis, baselines_in, fingerprint, statistics_in
from inherited_learned.runs.config.settings import Settings
from inherited_learned.runs.config.statistics import build_statistic
from inherited_learned.runs.families.arena import ArenaFamily
from inherited_learned.runs.families.box import BoxFamily
from inherited_learned.runs.families.choices import ChoiceFamily
from inherited_learned.runs.families.episodes import EpisodeFamily
from inherited_learned.runs.families.family import Family
from inherited_learned.runs.families.maze import MazeFamily
from inherited_learned.runs.storage.folder import AUDIT_PAGE, LATENTS
from inherited_learned.runs.storage.readings import StoredLosses
from inherited_learned.runs.storage.stages import Stage, cached, metric_words
from inherited_learned.studies.arena.audit import audit_integrator
from inherited_learned.studies.arena.control import audit_control, control_steps
from inherited_learned.studies.arena.study import GridSettings, GridStudy, grid_steps
from inherited_learned.studies.choices.audit import choice_audit
from inherited_learned.studies.choices.baselines import score_baseline, with_the_best
from inherited_learned.studies.choices.study import ChoiceStudy, choice_steps
from inherited_learned.studies.maze.audit import maze_audit
from inherited_learned.studies.maze.dynamics import at_checkpoint
from inherited_learned.studies.maze.steps import steps_for
from inherited_learned.studies.maze.study import AnalysisSettings, Study
from inherited_learned.studies.policy_audit import Policies, policy_audit
from inherited_learned.training.loop import one_thread

log = logging.getLogger(__name__)

_MOST_STEPS = 200_000  # that the audit of plain episodes takes from each side of the split


def steps(run: Family, analysis: Analysis) -> dict[str, Stage]:
    """The steps of this analysis, by name. They can be stored singly, and run in any order or at once."""
    if not isinstance(run, ChoiceFamily):
        return _network_steps(run, analysis)
    return _baseline_steps(run, analysis) | (_network_steps(run, analysis) if run.epochs else {})


def _network_steps(run: Family, analysis: Analysis) -> dict[str, Stage]:
    if not analysis.reaches("quick"):
        return {}
    full, store = analysis.reaches("full") and run.epochs > 0, StoredLosses(_probes_folder(run, analysis))
    if isinstance(run, ArenaFamily | BoxFamily):
        audited = partial(_audit_step, partial(audit, run, analysis))
        return _arena_steps(run, analysis) | ({_audit_name(analysis): audited} if full else {})
    if isinstance(run, MazeFamily):
        engine = _engine(run, _policies(run), analysis.settings, store, _statistics(run, analysis))
        return _maze_steps(run, analysis, engine) | (_audit_steps(engine, analysis) if full else {})
    found = _choice_steps(run, analysis) if isinstance(run, ChoiceFamily) else {}
    if not full:
        return found
    try:
        engine = _engine(run, _policies(run), analysis.settings, store, _statistics(run, analysis))
        return found | _audit_steps(engine, analysis)
    except InputError as error:  # too little data for an audit must not cost the rest of the analysis
        log.warning("there is no audit: %s", error)
        return found


def is_large(step: str) -> bool:
    """Whether a step holds the training states, and copies of them, in memory."""
    kind = step.partition("-")[0]
    if kind in ("node", "labels", "controls", "regressed"):
        return "trained" in step
    return kind in ("readouts", "probes", "audit", "epoch", "grid")


def audit(run: Family, analysis: Analysis | None) -> Report:
    """The report that a full analysis keeps as `audit.html`. Probes that the run has stored are not fitted again."""
    settings, statistics = (analysis.settings, _statistics(run, analysis)) if analysis else ({}, {})
    if isinstance(run, ArenaFamily):
        if not run.epochs:
            raise InputError(f"{run.name} was not trained, so there is nothing to audit. Set train.epochs.")
        models, seed = (run.model(), run.model(trained=False), run.untrained), settings.get("seed", 0)
        return audit_integrator(*models, run.task, title=run.name, seed=seed, statistics=statistics)
    if isinstance(run, BoxFamily):
        networks, seed = (run.model(), run.model(trained=False), run.untrained), settings.get("seed", 0)
        return audit_control(*networks, run.task, title=run.name, seed=seed, statistics=statistics)
    store: Store = {}
    if analysis and analysis.version == ANALYSIS_VERSION:
        store = StoredLosses(_probes_folder(run, analysis), writable=False)
    with one_thread():
        return _engine(run, _policies(run), settings, store, statistics).report()


def _probes_folder(run: Family, analysis: Analysis) -> Path:
    return run.folder.analysis_folder(replace(analysis, statistics={})) / "probes"


def _statistics(run: Family, analysis: Analysis) -> dict[str, Any]:
    return {each.name: build_statistic(run.trusted(each)) for each in statistics_in(analysis.statistics)}


def _audit_name(analysis: Analysis) -> str:
    """The only step that is made again for other statistics."""
    return f"audit-{fingerprint(analysis.statistics)}" if analysis.statistics else "audit"


def _policies(run: Family, epoch: int | None = None) -> Policies:
    return Policies(run.model(epoch=epoch), run.model(trained=False), run.untrained)


def _engine(run: Family, policies: Policies, settings: Settings, store: Store, statistics: dict[str, Any]) -> Audit:
    options = {"store": store, "title": run.name, "seed": settings.get("seed", 0), "statistics": statistics}
    if isinstance(run, MazeFamily):
        options |= {name: settings[name] for name in ("readout_noise", "lesion_controls") if name in settings}
        return maze_audit(policies, run.task, run.settings, **options)
    if isinstance(run, ChoiceFamily):
        return choice_audit(ChoiceStudy(run.task, policies.trained, run.agent, run.fitted), policies, **options)
    assert isinstance(run, EpisodeFamily)
    episodes, held_out, groups = run.task.episodes, run.task.held_out, run.task.episodes.groups
    if not (episodes.labels or statistics):
        raise InputError("This run has nothing to audit. Give its episodes labels.")
    return policy_audit(
        policies,
        episodes,
        held_out,
        labels={name: (settings.get("kinds") or {}).get(name) for name in episodes.labels},
        chunk_length=None if run.settings.carry_state else run.settings.chunk_length,
        most_steps=_MOST_STEPS,
        by_group=groups is not None and not np.isin(groups[held_out], groups[~held_out]).any(),
        **options,
    )


def _audit_steps(engine: Audit, analysis: Analysis) -> dict[str, Stage]:
    """A step for each rung's probes, so that an interruption loses little, and then the report."""

    def fit(source: Source) -> Findings:
        engine.ladder.read(source, engine.targets_for(source))
        return Findings({})

    def step_name(source: Source) -> str:
        return f"probes-{source.name}-{source.number}" + ("-conditional" if source.conditional else "")

    sources = engine.ladder.sources if engine.plan.targets else []
    found: dict[str, Stage] = {step_name(source): partial(fit, source) for source in sources}
    return found | {_audit_name(analysis): partial(_audit_step, engine.report)}


def _audit_step(audited: Callable[[], Report]) -> Findings:
    try:
        report = audited()
    except InputError as error:
        log.warning("there is no audit: %s", error)
        return Findings({})
    words = metric_words(report.findings)  # a user's label may hold signs that MLflow refuses
    findings = {words[label]: finding for label, finding in report.findings.items()}
    metrics = prefixed("audit", replace(report, findings=findings, statistics={}).metrics())
    words = metric_words(report.statistics)
    metrics |= statistic_metrics({words[name]: result for name, result in report.statistics.items()})
    page = np.frombuffer(report.to_html().encode(), dtype=np.uint8)
    return Findings(metrics, {AUDIT_PAGE: page})


def _maze_steps(run: MazeFamily, analysis: Analysis, engine: Audit) -> dict[str, Stage]:
    params, settings, policies = run.params, AnalysisSettings(**analysis.settings), _policies(run)
    models = {"untrained": policies.start, "trained": policies.trained}
    split = hold_out_fraction(len(run.task.episodes), params["env.validation_fraction"], params["env.split_seed"])
    study = Study(run.task, models, run.settings, params["train.pseudocount"], settings, engine, split)

    def checkpoint(epoch: int) -> Findings:
        if epoch in (0, run.epochs):  # which the other steps read too
            return at_checkpoint(study, "trained" if epoch else "untrained", epoch)
        then = _engine(run, _policies(run, epoch), analysis.settings, {}, {})
        return at_checkpoint(replace(study, audit=then), "trained", epoch)

    found: dict[str, Stage] = {name: partial(step, study) for name, step in steps_for(analysis.level, settings).items()}
    for epoch in run.kept_epochs if analysis.level == "dynamics" else ():
        found[f"epoch-{epoch}"] = partial(checkpoint, epoch)
    return found


def _choice_steps(run: ChoiceFamily, analysis: Analysis) -> dict[str, Stage]:
    def export() -> Findings:
        from inherited_learned.reports.latent_table import to_tsv

        return Findings({}, {LATENTS: np.frombuffer(to_tsv(run.latents()), dtype=np.uint8)})

    study = ChoiceStudy(run.task, run.model(), run.agent, run.fitted, analysis.settings["seed"])
    found = choice_steps(study, lesions=analysis.reaches("probes"), policies=partial(_policies, run))
    return found | ({"export": export} if isinstance(study.model, DisRNN) and not run.task.agent else {})


def _baseline_steps(run: ChoiceFamily, analysis: Analysis) -> dict[str, Stage]:
    """One step, within which each model's fit is stored by itself, so that adding a model repeats no other."""

    def scored(model: Component) -> Findings:
        path = run.folder.step_file(analysis, f"baseline-{model.name}-{fingerprint(model.settings())}")
        return cached(lambda: score_baseline(run.task, model.name, agent_of(model)), path)

    def compared() -> Findings:
        return with_the_best({model.name: scored(model) for model in baselines_in(analysis.baselines)})

    return {f"baselines-{fingerprint(analysis.baselines)}": compared} if analysis.baselines else {}


def _arena_steps(run: ArenaFamily | BoxFamily, analysis: Analysis) -> dict[str, Stage]:
    models = {stage: run.model(trained=stage == "trained") for stage in (STAGES if run.epochs else STAGES[:1])}
    if isinstance(run, BoxFamily):
        found = control_steps(models, run.task, GridSettings(**analysis.settings), run.params["seed"])
        return found if analysis.reaches("probes") else {}
    study = GridStudy(run.task, models, GridSettings(**analysis.settings), run.params["seed"])
    return {name: partial(step, study) for name, step in grid_steps(analysis.level, study).items()}
