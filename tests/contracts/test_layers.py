"""What every public layer and network owes its user."""

import inspect
import pickle
from contextlib import contextmanager

import networkx as nx
import pytest
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves
from torch_geometric.data import Data

from gdlbook import Graph
from tests.contracts.examples import example_forward
from tests.helpers import arcs
from tests.public import public_objects


def inputs_of(kind):
    return list(inspect.signature(kind.forward).parameters)[1:]


def is_module(value):
    """A manifold is an `nn.Module` too, but cannot be called."""
    is_class = inspect.isclass(value) and issubclass(value, nn.Module)
    return is_class and callable(value.forward) and value.forward is not nn.Module.forward


MODULES = public_objects(is_module)
ON_GRAPHS = {name: k for name, k in MODULES.items() if {"edge_index", "graph"} & {*inputs_of(k)}}
every_module = pytest.mark.parametrize("kind", MODULES.values(), ids=MODULES)
every_graph_layer = pytest.mark.parametrize("kind", ON_GRAPHS.values(), ids=ON_GRAPHS)
EDGES = arcs(nx.lollipop_graph(4, 3))


def numbers(output):
    """All the floating-point numbers in an output, as one vector."""
    leaves = [x.to_dense() for x in tree_leaves(output) if hasattr(x, "to_dense")]
    leaves = [torch.view_as_real(x) if x.is_complex() else x for x in leaves]
    return torch.cat([x.flatten() for x in leaves if x.is_floating_point()])


def is_real(value):
    return isinstance(value, Tensor) and value.is_floating_point() and not value.is_sparse


def prepared(kind):
    """The example's module in evaluation mode, moved off any zeros that would hide an error."""
    module, args, kwargs = example_forward(kind)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.01 * torch.randn_like(parameter) * parameter.requires_grad
    return module.eval(), args, kwargs


def as_function(kind):
    """A scalar function of the learned parameters and the real arguments, and a point for it."""
    module, args, kwargs = prepared(kind)
    point = {name: p.detach().clone() for name, p in module.named_parameters() if p.requires_grad}
    point |= {
        i: x.detach() * 0.97 + 1e-3 * (1 + torch.rand_like(x))
        for i, x in enumerate(args)
        if is_real(x)
    }

    def function(values):
        parameters = {name: v for name, v in values.items() if isinstance(name, str)}
        changed = tuple(values.get(i, x) for i, x in enumerate(args))
        out = numbers(functional_call(module, parameters, changed, kwargs))
        return (out.where(out.isfinite(), 0) + 0.3).sin().sum()

    return function, point


def gradient(function, point, **options):
    leaves = {key: value.detach().requires_grad_() for key, value in point.items()}
    found = torch.autograd.grad(
        function(leaves), [*leaves.values()], materialize_grads=True, **options
    )
    return dict(zip(leaves, found, strict=True)), leaves


@contextmanager
def double_precision():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def on_test_graph(kind):
    module, (x, *_), _ = prepared(kind)
    return module, 0.2 * torch.rand(7, *x.shape[1:], dtype=x.dtype)


@every_graph_layer
def test_it_is_called_as_in_pyg(kind):
    first, second, third, *_ = inputs_of(kind)
    assert (first, second) == ("x", "edge_index")
    assert third in ("edge_weight", "edge_type")
    module, x = on_test_graph(kind)
    neutral = torch.ones(EDGES.shape[1]) if third == "edge_weight" else torch.zeros_like(EDGES[0])
    assert_close(module(x=x, edge_index=EDGES, **{third: neutral}), module(x, EDGES))


@every_graph_layer
def test_every_kind_of_graph_argument_gives_the_same(kind):
    module, x = on_test_graph(kind)
    for graph in Graph(EDGES), Data(edge_index=EDGES, num_nodes=7):
        assert_close(module(x, graph), module(x, EDGES))
    if "edge_weight" in inputs_of(kind):
        weight = 1.0 + EDGES.sum(0)
        for graph in Graph(EDGES, weight), Data(x, EDGES, edge_weight=weight):
            assert_close(module(x, graph), module(x, EDGES, weight))


@every_graph_layer
def test_it_gives_the_same_on_every_device(kind, device):
    module, x = on_test_graph(kind)
    expected = module(x, EDGES)
    found = module.to(device)(x.to(device), EDGES.to(device))
    assert_close(found, expected.to(device), rtol=1e-4, atol=1e-4)


@every_graph_layer
def test_reset_parameters_forgets_all_training(kind):
    module, _ = on_test_graph(kind)
    for parameter in module.parameters():
        parameter.detach().fill_(torch.nan if parameter.requires_grad else 0)
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()
    assert all(parameter.isfinite().all() for parameter in module.parameters())


@every_module
def test_training_works_after_inference_mode(kind):
    if kind in ON_GRAPHS.values():  # on a new graph, so that nothing is cached yet
        module, x = on_test_graph(kind)
        args, kwargs = (x, EDGES.clone()), {}
    else:
        module, args, kwargs = prepared(kind)
    with torch.inference_mode():
        before = numbers(module(*args, **kwargs))
    args = [x.detach().requires_grad_() if is_real(x) else x for x in args]
    after = numbers(module(*args, **kwargs))
    assert_close(after, before)
    after[after.isfinite()].sum().backward()
    grads = [x.grad for x in (*module.parameters(), *filter(is_real, args)) if x.grad is not None]
    assert numbers(grads).isfinite().all()


@every_module
def test_torch_func_gives_the_gradient_of_autograd(kind):
    function, point = as_function(kind)
    assert_close(torch.func.grad(function)(point), gradient(function, point)[0])


@every_module
def test_second_derivatives_are_right_or_refused(kind):
    with double_precision():
        function, point = as_function(kind)
        direction = {key: torch.randn_like(value) for key, value in point.items()}
        try:
            first, leaves = gradient(function, point, create_graph=True)
            along = sum((first[key] * direction[key]).sum() for key in point)
            found = torch.autograd.grad(along, [*leaves.values()], materialize_grads=True)
        except RuntimeError as error:
            if "derivative" not in str(error):
                raise
            return
        ahead, behind = (
            numbers(gradient(function, {k: point[k] + step * direction[k] for k in point})[0])
            for step in (1e-7, -1e-7)
        )
    expected = (ahead - behind) / 2e-7
    assert (numbers(found) - expected).norm() <= 1e-4 * expected.norm() + 1e-6


@every_module
def test_autocast_changes_only_the_precision(kind):
    function, point = as_function(kind)
    with torch.autocast("cpu", torch.bfloat16):
        found, grads = function(point), gradient(function, point)[0]
    assert_close(found.to(function(point)), function(point), rtol=0.05, atol=0.1)
    assert numbers(grads).isfinite().all()


@every_module
def test_it_can_be_pickled_after_use(kind):
    module, args, kwargs = prepared(kind)
    if "<locals>" in type(module).__qualname__ or type(module) not in MODULES.values():
        pytest.skip("the example defines its own subclass")
    expected = numbers(module(*args, **kwargs))
    assert_close(numbers(pickle.loads(pickle.dumps(module))(*args, **kwargs)), expected)
