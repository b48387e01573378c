"""Which study each kind of run gets: its analysis steps, and its audit."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from inherited_learned.analysis.findings import STAGES, Findings, prefixed
from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.measures.decoding.decoding import Decoding
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.report.statistics import statistic_metrics
from inherited_learned.auditing.report.stored import json_text
from inherited_learned.components.component import Component
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.splits import hold_out_fraction
from inherited_learned.envs.stepwise import agent_of
from inherited_learned.errors import InputError, NothingToAudit
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.disrnn_subjects import with_embeddings
from inherited_learned.models.replay import noise_of, with_noise
from inherited_learned.runs.config.identity import Analysis, baselines_in, fingerprint, statistics_in
from inherited_learned.runs.config.settings import Settings
from inherited_learned.runs.config.statistics import build_statistic
from inherited_learned.runs.families.arena import ArenaFamily
from inherited_learned.runs.families.box import BoxFamily
from inherited_learned.runs.families.choices import ChoiceFamily
from inherited_learned.runs.families.episodes import EpisodeFamily
from inherited_learned.runs.families.family import Family
from inherited_learned.runs.families.maze import MazeFamily
from inherited_learned.runs.storage.folder import AUDIT_PAGE, AUDIT_RECORD, LATENTS
from inherited_learned.runs.storage.stages import Stage, cached, metric_words
from inherited_learned.studies.arena.audit import audit_integrator, integrator_keywords
from inherited_learned.studies.arena.control import audit_control, control_keywords, control_steps
from inherited_learned.studies.arena.study import GridSettings, GridStudy, grid_steps
from inherited_learned.studies.choices.audit import choice_audit, choice_labels
from inherited_learned.studies.choices.baselines import score_baseline, with_the_best
from inherited_learned.studies.choices.study import ChoiceStudy, choice_steps
from inherited_learned.studies.maze.audit import maze_audit, maze_kinds
from inherited_learned.studies.maze.dynamics import at_checkpoint
from inherited_learned.studies.maze.steps import steps_for
from inherited_learned.studies.maze.study import AnalysisSettings, Study
from inherited_learned.studies.policy_audit import Policies, policy_audit, policy_keywords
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
    full = analysis.reaches("full") and run.epochs > 0
    if isinstance(run, ArenaFamily | BoxFamily):
        audited = partial(_audit_step, partial(audit, run, analysis))
        return _arena_steps(run, analysis) | ({analysis.audit_step: audited} if full else {})
    if isinstance(run, MazeFamily):
        engine = _stored_engine(run, analysis)
        return _maze_steps(run, analysis, engine) | (_audit_steps(engine, analysis) if full else {})
    found = _choice_steps(run, analysis) if isinstance(run, ChoiceFamily) else {}
    if not full:
        return found
    try:
        engine = _stored_engine(run, analysis)
        return found | _audit_steps(engine, analysis)
    except NothingToAudit as error:  # too little data for an audit must not cost the rest of the analysis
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
    cache = Cache(_probes_folder(run, analysis) if analysis else None, writable=False)
    with one_thread():
        return _engine(run, _policies(run, settings), settings, cache, statistics).report()


def audit_keywords(run: Family, model: Any, episodes: Episodes) -> tuple[Episodes, dict[str, Any]]:
    """The episodes and keywords with which `il.audit` takes one of a run's networks, beside its start and twins."""
    if isinstance(run, ArenaFamily | BoxFamily):
        if episodes.initial_state is None:
            raise InputError("This network needs to know where each path starts. Give run.episodes, or some of them.")
        return episodes, integrator_keywords(episodes) if isinstance(run, ArenaFamily) else control_keywords(episodes)
    if isinstance(run, MazeFamily):
        return policy_keywords(episodes, maze_kinds(run.task))
    if not isinstance(run, ChoiceFamily):
        results = run.folder.results()
        kinds = (results.analysis.settings.get("kinds") if results else None) or {}
        return policy_keywords(episodes, {name: kinds.get(name) for name in episodes.labels})
    if not run.task.episodes.labels.keys() <= episodes.labels.keys():  # the user has made trials of their own
        return with_embeddings(model, episodes), {}
    labels, kinds = choice_labels(ChoiceStudy(run.task, model, run.agent, run.fitted), episodes)
    shown = replace(with_embeddings(model, episodes), labels={**episodes.labels, **labels})
    return policy_keywords(shown, kinds or {"reward": None})


def _stored_engine(run: Family, analysis: Analysis) -> Audit:
    """With the run's folder as its cache."""
    cache, policies = Cache(_probes_folder(run, analysis)), _policies(run, analysis.settings)
    return _engine(run, policies, analysis.settings, cache, _statistics(run, analysis))


def _probes_folder(run: Family, analysis: Analysis) -> Path:
    return run.folder.analysis_folder(replace(analysis, statistics={})) / "probes"


def _statistics(run: Family, analysis: Analysis) -> dict[str, Any]:
    return {each.name: build_statistic(run.trusted(each)) for each in statistics_in(analysis.statistics)}


def _policies(run: Family, settings: Settings, epoch: int | None = None) -> Policies:
    """With the noise that they were trained with, unless the analysis's `settings` leave it off."""
    seed, in_training = settings.get("seed", 0), bool(settings.get("noise"))
    noise = noise_of(partial(run.untrained, 0), run.task.episodes, seed, in_training=in_training)
    trained, start = (with_noise(model, noise) for model in (run.model(epoch=epoch), run.model(trained=False)))
    return Policies(trained, start, lambda seed: with_noise(run.untrained(seed), noise))


def _engine(run: Family, policies: Policies, settings: Settings, cache: Cache, statistics: dict[str, Any]) -> Audit:
    options = {"cache": cache, "title": run.name, "seed": settings.get("seed", 0), "statistics": statistics}
    if isinstance(run, MazeFamily):
        options |= {name: settings[name] for name in ("readout_noise", "lesion_controls") if name in settings}
        return maze_audit(policies, run.task, run.settings, **options)
    if isinstance(run, ChoiceFamily):
        return choice_audit(ChoiceStudy(run.task, policies.trained, run.agent, run.fitted), policies, **options)
    assert isinstance(run, EpisodeFamily)
    episodes, held_out, groups = run.task.episodes, run.task.held_out, run.task.episodes.groups
    if not (episodes.labels or statistics):
        raise NothingToAudit("This run has nothing to audit. Give its episodes labels.")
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
    """A step for each network's probes, so that an interruption loses little, and then the report."""

    def fit(rung: str, number: int) -> Findings:
        traced = engine.traced(rung, number)
        for measure in engine.measures.values():
            if isinstance(measure, Decoding) and measure.applies_to(traced) and not traced.failure():
                measure.read(traced)
        return Findings({})

    found: dict[str, Stage] = {}
    for each in engine.every_network() if engine.plan.targets else ():
        found[f"probes-{each.baseline}-{each.number}"] = partial(fit, each.baseline, each.number)
    return found | {analysis.audit_step: partial(_audit_step, engine.report)}


def _audit_step(audited: Callable[[], Report]) -> Findings:
    report = audited()
    words = metric_words(report.findings)  # a user's label may hold signs that MLflow refuses
    findings = {words[label]: finding for label, finding in report.findings.items()}
    metrics = prefixed("audit", replace(report, findings=findings, statistics={}).metrics())
    words = metric_words(report.statistics)
    metrics |= statistic_metrics({words[name]: result for name, result in report.statistics.items()})
    texts = {AUDIT_PAGE: report.to_html(), AUDIT_RECORD: json_text(report.content())}  # the page alone has single steps
    return Findings(metrics, {name: np.frombuffer(text.encode(), dtype=np.uint8) for name, text in texts.items()})


def _maze_steps(run: MazeFamily, analysis: Analysis, engine: Audit) -> dict[str, Stage]:
    params, policies = run.params, _policies(run, analysis.settings)
    settings = AnalysisSettings(**{key: value for key, value in analysis.settings.items() if key != "noise"})
    models = {"untrained": policies.start, "trained": policies.trained}
    split = hold_out_fraction(len(run.task.episodes), params["env.validation_fraction"], params["env.split_seed"])
    study = Study(run.task, models, run.settings, params["train.pseudocount"], settings, engine, split)

    def checkpoint(epoch: int) -> Findings:
        if epoch in (0, run.epochs):  # which the other steps read too
            return at_checkpoint(study, "trained" if epoch else "untrained", epoch)
        then = _engine(run, _policies(run, analysis.settings, epoch), analysis.settings, Cache(), {})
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
    found = choice_steps(study, lesions=analysis.reaches("probes"), policies=partial(_policies, run, analysis.settings))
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
