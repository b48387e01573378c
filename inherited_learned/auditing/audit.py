"""`audit`: is this structure in my own network learned or inherited?"""

from collections.abc import Sequence
from typing import Any

from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.defaults import with_defaults
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.options import split_options
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.subjects.modules import Modules, as_modules
from inherited_learned.auditing.subjects.whole import as_list, is_whole, whole_subjects
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.networks.network import Score
from inherited_learned.networks.torch.capture.replayer import Forward
from inherited_learned.networks.torch.closed_loop import Evaluate
from inherited_learned.networks.torch.copying import restored
from inherited_learned.training.loop import one_thread


def audit(
    model: Any,
    episodes: Episodes,
    *,
    layer: str | None = None,
    forward: Forward | None = None,
    untrained: Any = None,
    start: Any = None,
    frozen: Sequence[str] = (),
    twins: int = 8,
    score: Score | None = None,
    evaluate: Evaluate | None = None,
    swap_layer: str | None = None,
    encoder: str | None = None,
    gains: Sequence[float] = (),
    recurrent: str = "weight_hh",
    noise: bool = True,
    **options: Any,
) -> Report:
    """For each label, how much of what a linear probe finds in a layer's states was there without training.

    Args:
        model: a trained module, a run's network, or any object with `trace(episodes, edit=None)`; or a list of them
            from several seeds. A module is left exactly as it was.
        episodes: the inputs to run it on, and the labels to look for.
        layer: the submodule, or method of one, whose result is the states. By default, the only recurrent layer.
        forward: `forward(model, inputs)`, if the model is not called with just `(batch, time, features)`.
        untrained: what to make the untrained twins from: a function or class that builds a new network, a state dict
            or module from before training, or a list of these. For an object with `trace`, the function takes a seed.
        start: this very network's state dict or module from before training, or one for each model. The verdicts then
            compare the network with that, and not with the twins.
        frozen: the names of parts that were never trained, which the twins keep.
        twins: how many fresh initialisations to make.
        score: `score(outputs, episodes)` measures behaviour: one value a step, and more is better.
        evaluate: in place of `score`, `evaluate(model)` plays with the intact or edited copy that it is given, and
            returns one score an episode.
        swap_layer: the layer in which labels are swapped to test their use, if it is not the one that is probed.
        encoder: the submodule that turns inputs into features. What was learned is split between it and the rest.
        gains: short for `baselines={"tuned": il.baselines.Tuned(gains, recurrent)}`, a reservoir with the best gain.
        recurrent: a part of the recurrent weights' names.
        noise: whether to turn on the Gaussian noise that the model draws only in training mode.
        **options: `labels`, `kinds`, `mask`, `statistics`, `smallest_effect`, `seed` and the rest of `Options`.

    Returns:
        A `Report`, with a verdict for each label.

    Examples:
        >>> report = il.audit(model, episodes, layer="rnn", start=start, untrained=Network, labels=["position"])
        >>> report.verdicts
        {'position': 'both'}
    """
    if "layers" in options or "checkpoints" in options:
        raise InputError("For several layers or checkpoints, call audit_many.")
    given = {
        "layer": layer,
        "forward": forward,
        "untrained": untrained,
        "start": start,
        "frozen": frozen,
        "twins": twins,
        "score": score,
        "evaluate": evaluate,
        "swap_layer": swap_layer,
        "encoder": encoder,
        "gains": gains,
        "recurrent": recurrent,
        "noise": noise,
    }
    episodes, keywords = with_defaults(model, episodes, given | options)
    layer = keywords.pop("layer", None)
    of_audit, of_model = split_options(keywords, ("layer",))
    plan, cache, models = Plan.of(episodes, of_audit), Cache(of_audit.cache), as_list(model)
    if models and is_whole(models[0], layer, of_model):
        with one_thread():
            return Audit(plan, whole_subjects(models, plan, of_model), cache).report()
    originals = as_modules(model)
    with one_thread(), restored(originals):
        modules = Modules.of(originals, [layer], plan, of_model)
        (subjects,) = modules.subjects(modules.models).values()
        return Audit(plan, subjects, cache).report()
