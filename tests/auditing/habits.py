"""Models written as people write them, and a way to see what the audit makes of them without fitting a probe."""

import copy
import threading
import types
import warnings
import weakref
from functools import partial
from unittest import mock

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

import inherited_learned as il
from benchmarks.planted import built
from inherited_learned.auditing.engine import Audit

X = torch.randn(16, 5, 3, generator=torch.Generator().manual_seed(1))
EPISODES = il.Episodes.from_arrays(X, labels={"y": X[..., 0]})


def subjects_of(model, episodes=EPISODES, **options):
    """What `audit` hands to the engine."""
    with mock.patch.object(Audit, "report", lambda audit: audit.subjects):
        return il.audit(model, episodes, **{"twins": 2} | options)


def states(networks):
    return np.array([network.states(network._replayer.episodes) for network in networks])


class Net(nn.Module):
    """`habit(self)` finishes the construction, and may put another `encode` in place."""

    def __init__(self, habit=None):
        super().__init__()
        self.encoder, self.rnn, self.out = nn.Linear(3, 4), nn.GRU(4, 5, batch_first=True), nn.Linear(5, 2)
        if habit:
            with warnings.catch_warnings(action="ignore"):  # some habits are deprecated
                habit(self)

    def encode(self, x):
        return self.encoder(x)

    def forward(self, x):
        return self.out(self.rnn(self.encode(x))[0])


def train(model, seed, extra=()):
    """A few steps on a random target, so that caches, graphs and running statistics are as training leaves them."""
    model(X)
    optimizer = torch.optim.SGD([*model.parameters(), *extra], 0.5)
    target = 2 * torch.randn(16, 5, 2, generator=torch.Generator().manual_seed(seed))
    for _ in range(3):
        optimizer.zero_grad()
        (model(X + seed) - target).square().mean().backward()
        optimizer.step()
    return model


def new(habit=None):
    return built(partial(Net, habit), 0)


def closure(net):
    net.encode = lambda x: net.encoder(x)


def closure_over_a_weight(net):
    weight = net.encoder.weight
    net.encode = lambda x: x @ weight.T


def nested_and_recursive(net):
    def inner(x, again):
        return inner(x, False) if again else net.encoder(x)

    net.encode = torch.enable_grad()(lambda x: inner(x, True))


def in_a_partial(net):
    net.encode = partial(lambda scale, x: scale * net.encoder(x), 2)


def bound_method(net):
    net.encode = net.encoder.forward


def method_with_a_closure(net):
    layer = net.encoder
    net.encode = types.MethodType(lambda self, x: layer(x) + self.out.bias[0], net)


def hook_of_a_trainer(net):
    trainer = types.SimpleNamespace(model=net, batches=(batch for batch in X))
    net.encoder.register_forward_hook(lambda *_: trainer.model and None)


def default_argument(net):
    net.encode = lambda x, layer=net.encoder, *, bias=net.encoder.bias: layer(x) + bias


def global_variable(net):
    net.encode = eval("lambda x: model.encoder(x)", {"model": net})  # as at the top level of a script


def compiled_forward(net):
    net.forward = torch.compile(net.forward, backend="eager")


def compiled_in_place(net):
    net.compile(backend="eager")
    net.encoder.compile(backend="eager")


def compiled_parts(net):
    net.encoder, net.rnn = torch.compile(net.encoder, backend="eager"), torch.compile(net.rnn, backend="eager")


def parallel_parts(net):
    net.encoder, net.rnn = nn.DataParallel(net.encoder), nn.DataParallel(net.rnn)
    net.encode = lambda x: net.encoder.module(x)


def in_containers(net):
    net.parts = {"first": [types.SimpleNamespace(layer=net.encoder)]}
    net.encode = lambda x: net.parts["first"][0].layer(x)


def detached_view(net):
    net.transposed = net.encoder.weight.detach().T
    net.encode = lambda x: x @ net.transposed


def array_view(net):
    net.array = net.encoder.weight.detach().numpy().T
    net.encode = lambda x: torch.from_numpy(x.numpy() @ net.array) + net.encoder(x)


def hook(net):
    net.encoder.register_forward_hook(lambda module, inputs, result: result + net.encoder.bias)


def keeps_results(net):
    net.helper, net.lock, net.library = types.SimpleNamespace(), threading.Lock(), nn.functional

    def encode(x):
        net.helper.last = torch.distributions.Normal(net.encoder(x), 1.0)
        return net.helper.last.mean

    net.encode = encode


def batch_norm(net):
    net.norm = nn.BatchNorm1d(4)
    net.encode = lambda x: net.norm(net.encoder(x).mT).mT


def lazy(net):
    net.encoder, net.norm = nn.LazyLinear(4), nn.LazyBatchNorm1d()
    net.encode = lambda x: net.norm(net.encoder(x).mT).mT


def unused_lazy(net):
    net.spare = nn.LazyLinear(2)


def weight_norm(net):
    parametrizations.weight_norm(net.encoder)
    parametrizations.weight_norm(net.rnn, "weight_hh_l0")


def old_weight_norm(net):
    nn.utils.weight_norm(net.encoder)
    nn.utils.weight_norm(net.rnn, "weight_hh_l0")


def spectral_norm(net):
    parametrizations.spectral_norm(net.encoder)
    parametrizations.spectral_norm(net.rnn, "weight_hh_l0")


def old_spectral_norm(net):
    nn.utils.spectral_norm(net.encoder)


def orthogonal(net):
    parametrizations.orthogonal(net.encoder)


def own_parametrization(net):
    parametrize.register_parametrization(net.encoder, "weight", nn.Softplus())


def pruned(net):
    prune.random_unstructured(net.encoder, "weight", 0.25)
    prune.random_unstructured(net.rnn, "weight_hh_l0", 0.5)


def flat_storage(net):
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(net.parameters()).detach(), net.parameters())


def head_without_a_reset(net):
    net.log_sd = nn.Parameter(torch.randn(2))
    net.out.register_forward_hook(lambda module, inputs, result: result * net.log_sd.exp())


MENDED = [
    closure,
    closure_over_a_weight,
    nested_and_recursive,
    in_a_partial,
    bound_method,
    method_with_a_closure,
    hook_of_a_trainer,
    default_argument,
    global_variable,
    compiled_forward,
    compiled_in_place,
    compiled_parts,
    parallel_parts,
    in_containers,
    detached_view,
    array_view,
    hook,
    keeps_results,
    batch_norm,
    lazy,
    unused_lazy,
    weight_norm,
    old_weight_norm,
    spectral_norm,
    old_spectral_norm,
    orthogonal,
    own_parametrization,
    pruned,
    flat_storage,
    head_without_a_reset,
]


def weak_reference(net):
    reference = weakref.ref(net)
    net.encode = lambda x: reference().encoder(x)


def tensor_method(net):
    net.project = net.encoder.weight.matmul
    net.encode = lambda x: net.project(x.mT).mT


def unregistered_layer(net):
    net.layers = [nn.Linear(4, 4)]
    net.encode = lambda x: net.layers[0](net.encoder(x))


def unregistered_weight(net):
    net.weights = {"mix": torch.randn(4, 4, requires_grad=True)}
    net.encode = lambda x: net.encoder(x) @ net.weights["mix"]


def cached_in_evaluation(net):
    net.cache = None

    def encode(x):
        if net.training:
            return x @ net.encoder.weight.tanh().T
        if net.cache is None:
            net.cache = net.encoder.weight.detach().tanh()
        return x @ net.cache.T

    net.encode = encode


def own_statistic(net):
    net.register_buffer("centre", torch.zeros(4), persistent=False)

    def encode(x):
        if net.training:
            net.centre.lerp_(net.encoder(x).detach().mean((0, 1)), 0.5)
        return net.encoder(x) - net.centre

    net.encode = encode


def numpy_statistic(net):
    net.centre = np.zeros(3, dtype=np.float32)

    def encode(x):
        if net.training:
            net.centre += (x.numpy().mean((0, 1)) - net.centre) / 2
        return net.encoder(torch.tensor(x.numpy() - net.centre))

    net.encode = encode


def carried_state(net):
    net.last = torch.zeros(4)

    def encode(x):
        code = net.encoder(x) + net.last
        net.last = code.detach().mean((0, 1))
        return code

    net.encode = encode


def snapshot(model):
    """All that an audit must leave as it was."""
    tensors = {name: each for name, each in model.state_dict().items() if not nn.parameter.is_lazy(each)}
    modules = [
        (id(each), type(each), each.training, set(vars(each)), len(each._forward_hooks)) for each in model.modules()
    ]
    return {name: tensor.tolist() for name, tensor in copy.deepcopy(tensors).items()}, modules
