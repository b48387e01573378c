"""How to call, and how to build anew, the models of Hugging Face and Stable-Baselines3. Neither is imported here."""

import copy
import inspect
import sys
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.data.observations import is_tokens, parts_of
from inherited_learned.errors import InputError


def call_plainly(model: nn.Module, inputs: Any, *initial: Tensor) -> Any:
    """The default `forward`. A bare stock RNN gets its own axis order, and a state as `(layers, batch, hidden)`."""
    if is_pretrained(model) and not initial:
        return _call_pretrained(model, inputs)
    if _is_policy(model) and not initial:
        return _call_policy(model, inputs)
    if not isinstance(model, nn.RNNBase):
        return model(inputs, *initial)
    layers = model.num_layers * (1 + model.bidirectional)
    hidden = [state.reshape(len(inputs), layers, -1).transpose(0, 1).contiguous() for state in initial]
    memory = [(h, h.new_zeros(*h.shape[:2], model.hidden_size)) for h in hidden] if model.mode == "LSTM" else hidden
    return model(inputs if model.batch_first else inputs.transpose(0, 1), *memory)


def is_pretrained(model: nn.Module) -> bool:
    """Whether it is a model of Hugging Face's `transformers`."""
    return _is_a(model, "transformers.modeling_utils", "PreTrainedModel")


def needs_time_axis(model: nn.Module) -> bool:
    """Whether `call_plainly` must be given `(batch, time, ...)` for it, even where an episode has one step."""
    return _is_policy(model) or isinstance(model, nn.RNNBase)


def library_factory(model: Any) -> tuple[Callable[[], nn.Module], str] | None:
    """A function that builds the model as its own library initialises it, and that in words; or None."""
    if is_pretrained(model):
        return lambda: type(model)(copy.deepcopy(model.config)), "from the model's config"
    if not (_is_policy(model) and "lr_schedule" in (options := model._get_constructor_parameters())):
        return None
    if hasattr(model, "share_features_extractor"):  # policies leave this, and those below, out of their own list
        options["share_features_extractor"] = model.share_features_extractor
    if hasattr(model, "lstm_actor"):
        options |= {name: getattr(model, name) for name in ("shared_lstm", "enable_critic_lstm", "lstm_kwargs")}
        options |= {"lstm_hidden_size": model.lstm_actor.hidden_size, "n_lstm_layers": model.lstm_actor.num_layers}
    options["lr_schedule"] = lambda _: 0.0
    return lambda: type(model)(**options), "as Stable-Baselines3 initialises this policy"


def require_readable(model: Any, observations: np.ndarray, longest: int) -> None:
    """Refuse tokens that a Hugging Face model has no embedding for, and episodes that are longer than its context."""
    parts = parts_of(observations)
    ids = parts.get("input_ids", parts.get(""))
    if not is_pretrained(model) or model.main_input_name != "input_ids" or ids is None:
        return
    if not is_tokens(ids):
        raise InputError("This model takes token ids. Build the episodes with Episodes.from_tokens.")
    if ids.max() >= (known := len(model.get_input_embeddings().weight)):
        raise InputError(f"The token id {ids.max():,} is beyond the model's {known:,}. Use the model's own tokenizer.")
    if longest > (most := getattr(model.config, "max_position_embeddings", None) or longest) > 0:
        raise InputError(
            f"The longest episode has {longest:,} tokens, and the model takes {most:,}. Cut them with "
            f"episodes.chunked({min(most, 256)})."
        )


def _is_a(model: nn.Module, module: str, name: str) -> bool:
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def _is_policy(model: nn.Module) -> bool:
    return _is_a(model, "stable_baselines3.common.policies", "BasePolicy")


def _call_pretrained(model: Any, inputs: Any) -> Any:
    """Of an encoder and a decoder, only the encoder can run on the inputs alone."""
    named = dict(inputs) if isinstance(inputs, Mapping) else {model.main_input_name: inputs}
    if getattr(model.config, "is_encoder_decoder", False) and "decoder_input_ids" not in named:
        return model.get_encoder()(**named)
    if "use_cache" in inspect.signature(model.forward).parameters:
        named["use_cache"] = False
    return model(**named)


def _call_policy(policy: Any, inputs: Any) -> Tensor:
    """`(batch, time, outputs)`: the logits of discrete actions, the Q-values, or the likeliest continuous action."""

    def rows(values: Tensor, space: Any) -> np.ndarray:
        array = values.flatten(0, 1).cpu().numpy()
        # An image keeps its own axis order, which the policy's own code then puts right.
        return array if array.ndim > 3 else array.reshape(-1, *space.shape)

    space = policy.observation_space
    if isinstance(inputs, Mapping):
        batch, time = next(iter(inputs.values())).shape[:2]
        observations = policy.obs_to_tensor({name: rows(inputs[name], space[name]) for name in space.spaces})[0]
    else:
        (batch, time), observations = inputs.shape[:2], policy.obs_to_tensor(rows(inputs, space))[0]
    if hasattr(policy, "action_dist") and hasattr(policy, "value_net"):
        outputs = _call_actor_and_critic(policy, observations, batch, time)
    elif hasattr(policy, "q_net"):
        outputs = policy.q_net(observations)
    elif hasattr(policy, "quantile_net"):
        outputs = policy.quantile_net(observations).mean(dim=1)
    elif hasattr(policy.action_space, "low"):
        outputs = _in_bounds(policy, policy._predict(observations, deterministic=True))
    else:
        raise InputError(f"The scores that a {type(policy).__name__} gives its actions cannot be found. Pass forward=.")
    return outputs.reshape(batch, time, -1)


def _call_actor_and_critic(policy: Any, observations: Any, batch: int, time: int) -> Tensor:
    """The critic runs too, so that its layers can be read. The call leaves the actions' distribution in the policy."""
    memory: list[Any] = []
    if hasattr(policy, "lstm_actor"):
        zeros = torch.zeros(policy.lstm_actor.num_layers, batch, policy.lstm_actor.hidden_size, device=policy.device)
        memory = [SimpleNamespace(pi=(zeros, zeros), vf=(zeros, zeros)), zeros.new_zeros(batch * time)]
    actions = policy(observations, *memory, deterministic=True)[0]
    if hasattr(policy.action_space, "low"):
        return _in_bounds(policy, actions.flatten(1))
    chances = getattr(policy.action_dist, "distributions", None) or policy.action_dist.distribution
    # A list has one distribution for each of several discrete actions.
    return torch.cat([each.logits for each in (chances if isinstance(chances, list) else [chances])], dim=1)


def _in_bounds(policy: Any, actions: Tensor) -> Tensor:
    """As `predict` returns them."""
    low, high = (actions.new_tensor(bound).flatten() for bound in (policy.action_space.low, policy.action_space.high))
    return low + (actions + 1) * (high - low) / 2 if policy.squash_output else actions.clamp(low, high)
