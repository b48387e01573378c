"""Networks of which only the encoder is trained. They split what was learned between the encoder and what follows."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle, islice

from torch import nn

from inherited_learned.errors import InputError, suggest
from inherited_learned.networks.torch.capture.replayer import Replayer, differ
from inherited_learned.networks.torch.contents import bare_name, same_values
from inherited_learned.networks.torch.copying import copy_of
from inherited_learned.networks.torch.twins.altering import keep_parts
from inherited_learned.networks.torch.twins.examiner import Build, kept_if_small
from inherited_learned.networks.torch.twins.making import Twins


def find_encoder(model: nn.Module, name: str) -> str:
    """The name of the submodule, as the model has it."""
    modules = dict(model.named_modules(remove_duplicate=False))
    if not isinstance(name, str):
        raise InputError(f"encoder= takes a submodule's name, such as 'encoder', and not a {type(name).__name__}.")
    name = name if name in modules else bare_name(name)
    if name not in modules:
        raise InputError(f"encoder= names {name!r}, which the model lacks. {suggest(name, filter(None, modules))}")
    if not modules[name].state_dict():
        raise InputError(f"The encoder {name!r} has no weights. Name the submodule that holds all of the encoder.")
    return name


def with_trained_encoders(twins: Twins, trained: Sequence[nn.Module], encoder: str) -> list[Build]:
    """The starts, or else the twins, with the trained networks' encoders. The shorter list is used over again."""

    def build(twin: Build, model: nn.Module) -> nn.Module:
        return twins.normaliser.normalised(_grafted(twin(), model, encoder), model)

    untrained = twins.starts or twins.models
    pairs = islice(zip(cycle(untrained), cycle(trained)), max(len(untrained), len(trained)))
    builds = [kept_if_small(partial(build, twin, model), model) for twin, model in pairs]
    builds[0]()  # so that an encoder which does not fit is refused now
    return builds


def layers_behind(encoder: str, replayers: Mapping[str, Replayer], twin: nn.Module, model: nn.Module) -> list[str]:
    """Those of the layers that read the encoder and are no part of it."""
    inside = {id(part) for part in model.get_submodule(encoder).modules()}
    owners = [name for name, part in model.named_modules(remove_duplicate=False) if id(part) in inside]
    layers = [layer for layer in replayers if not any(_lies_in(layer, own) for own in owners)]
    before, after = (network.get_submodule(encoder).state_dict() for network in (twin, model))
    if before.keys() != after.keys() or not all(same_values(before[name], after[name]) for name in before):
        grafted = _grafted(twin, model, encoder)
        layers = [each for each in layers if differ(*(replayers[each].trial(copy_of(n)) for n in (twin, grafted)))]
    if not layers:
        raise InputError(
            f"No audited layer comes after the encoder {encoder!r}. Name as encoder= the part that turns each input "
            "into features, and as the layer one that reads them."
        )
    return layers


def _lies_in(layer: str, module: str) -> bool:
    return not module or re.match(rf"{re.escape(module)}(?!\w)", layer) is not None


def _grafted(twin: nn.Module, model: nn.Module, encoder: str) -> nn.Module:
    grafted = copy_of(twin)
    keep_parts(grafted, model, [encoder])
    return grafted
