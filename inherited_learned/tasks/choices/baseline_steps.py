"""The cognitive models that `analysis.baselines` names: checked before any work starts, and then fitted."""

from inherited_learned.analysis.findings import Findings
from inherited_learned.components.component import Component
from inherited_learned.envs.choice_dataset import ChoiceDataset, trials_of
from inherited_learned.envs.stepwise import CONVENTION, agent_of
from inherited_learned.errors import InputError
from inherited_learned.runs.config.identity import Analysis, baselines_in, fingerprint
from inherited_learned.runs.config.settings import BASELINES, Settings
from inherited_learned.runs.storage.folder import RunFolder
from inherited_learned.runs.storage.stages import Stage, cached
from inherited_learned.tasks.choices.study.baselines import score_baseline, with_the_best


def baseline_notes(task: ChoiceDataset, settings: Settings) -> list[str]:
    """A note on each that does not apply to the task, and so is left out. It is an error if none applies."""
    listed = baselines_in(settings)
    if not listed:
        if not settings["train.epochs"]:
            raise InputError(f"train.epochs=0 trains no network, and is for baselines alone. Add {BASELINES}=all.")
        return []
    trials, unfit = trials_of(task.episodes), []
    for component in listed:
        with component.blamed(CONVENTION):
            agent = agent_of(component)
            if need := agent.unmet_need_of(trials, task.coding):
                unfit.append(f"{component.name} needs {need}")
            elif not component.is_builtin:
                agent.replay(trials, len(task.coding.responses))
    if len(unfit) == len(listed):
        raise InputError(f"None of {BASELINES} applies: {'; '.join(unfit)}. Recode the data, or choose others.")
    return [f"Note: a baseline is left out, since {reason}." for reason in unfit]


def baseline_steps(task: ChoiceDataset, folder: RunFolder, analysis: Analysis) -> dict[str, Stage]:
    """One step, within which each model's fit is stored by itself, so that adding a model repeats no other."""

    def scored(model: Component) -> Findings:
        path = folder.step_file(analysis, f"baseline-{model.name}-{fingerprint(model.settings())}")
        return cached(lambda: score_baseline(task, model.name, agent_of(model)), path)

    def compared() -> Findings:
        return with_the_best({model.name: scored(model) for model in baselines_in(analysis.baselines)})

    return {f"baselines-{fingerprint(analysis.baselines)}": compared} if analysis.baselines else {}
