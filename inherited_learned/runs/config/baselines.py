"""The cognitive models that `analysis.baselines` names, checked against a task before any work starts."""

from inherited_learned.envs.choice_task import ChoiceTask, trials_of
from inherited_learned.envs.stepwise import CONVENTION, agent_of
from inherited_learned.envs.task import AnyTask
from inherited_learned.errors import InputError
from inherited_learned.runs.config.identity import baselines_in
from inherited_learned.runs.config.settings import BASELINES, Settings


def baseline_notes(task: AnyTask, settings: Settings) -> list[str]:
    """A note on each that does not apply to the task, and so is left out. It is an error if none applies."""
    listed = baselines_in(settings)
    if not isinstance(task, ChoiceTask):
        if listed:
            raise InputError(f"{BASELINES} is for choice tasks, such as env=choices. Drop it.")
        return []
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
