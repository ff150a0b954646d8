import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import one_hot
from torch.testing import assert_close
from torch_geometric.data import Data

from gdlbook import Graph, datasets
from gdlbook.nodes import accuracy, predict
from gdlbook.propagation import (
    PropagationKernel,
    ResidualPath,
    fit_residuals,
    kernels,
    residual_path,
    residual_propagation,
)
from tests.helpers import arcs, graphs, karate, mask, no_stray_tensors, scramble_test_labels


def dense_kernel(data, hops, gamma=None, alpha=1.0):
    """The definition, with dense matrices in float64."""
    eye = torch.eye(data.num_nodes, dtype=torch.float64)
    a = Graph.from_data(data).adjacency.to_dense() + eye

    def normalized(m):
        return m / (m.sum(0) * m.sum(1, keepdim=True)).sqrt()

    a = alpha * normalized(a)
    if gamma is None:
        return a.matrix_power(hops) + (1 - alpha) * sum(a.matrix_power(j) for j in range(hops))
    x, w = data.x.double(), (a + (1 - alpha) * eye).matrix_power(hops)
    return w @ normalized((-gamma * (x[:, None] - x).square().sum(2)).exp()) @ w


def iterate(theta, data, step_size, steps):
    train = data.train_mask
    y = one_hot(data.y)[train].double()
    scores = y.new_zeros(data.num_nodes, y.shape[1])
    for _ in range(steps):
        scores = scores + step_size * theta[:, train] @ (y - scores[train])
    return scores


def blocks(n=60, *, validate=False, **options):
    data = datasets.block_model(n, classes=3, features=5, **options)
    data.x = data.x.double()
    if not validate:
        del data.val_mask
    return data


def on_path(y, train):
    n = len(y)
    edge_index = arcs(nx.path_graph(n))
    return Data(edge_index=edge_index, y=torch.tensor(y), train_mask=mask(n, train), num_nodes=n)


@pytest.fixture(params=["few labels", "many labels"])
def route(request, monkeypatch):
    """Send small inputs down the routes that large ones take, in several blocks."""
    monkeypatch.setattr(kernels, "_BLOCK", 25)
    if request.param == "many labels":
        monkeypatch.setattr(residual_path, "MAX_EXACT_LABELS", 0)


def test_a_ring_by_hand():
    kernel = PropagationKernel(arcs(nx.cycle_graph(6)), hops=2)
    y = torch.tensor([[1.0], [-1]])
    path = ResidualPath(kernel, torch.tensor([0, 1]), y, steps=9, step_size=3)
    for t in 0, 1, 2, 9:
        assert_close(path.at(t)[:, 0], (1 - (2 / 3) ** t) * torch.tensor([1, -1, -1, -1, 1, 1.0]))


@pytest.mark.parametrize("alpha", [1.0, 0.6])
@pytest.mark.parametrize(("hops", "gamma"), [(2, None), (3, None), (0, 0.3), (1, 0.1), (3, 0.1)])
def test_every_route_follows_the_definition(route, device, hops, gamma, alpha):
    data = blocks()
    expected = iterate(dense_kernel(data, hops, gamma, alpha), data, 1.5, 30)
    options = {"hops": hops, "gamma": gamma, "alpha": alpha, "step_size": 1.5, "steps": 30}
    assert_close(residual_propagation(data.to(device), **options).cpu(), expected)


@pytest.mark.parametrize(("dtype", "atol"), [(torch.float64, 1e-8), (torch.float32, 1e-3)])
def test_lanczos_is_exact_long_before_it_spans_everything(monkeypatch, dtype, atol):
    monkeypatch.setattr(residual_path, "MAX_EXACT_LABELS", 0)
    data = blocks(400)
    theta, train = dense_kernel(data, 1, 0.1), data.train_mask.nonzero().flatten()
    kernel = PropagationKernel(data.edge_index, data.x.to(dtype), hops=1, gamma=0.1)
    path = ResidualPath(kernel, train, one_hot(data.y[train]).to(dtype), steps=2000)
    assert path._modes.shape[-1] < len(train) / 2
    for step in 1, 50, 2000:
        expected = iterate(theta, data, path.step_size, step)
        assert_close(path.at(step).double(), expected, atol=atol, rtol=0)


def test_long_runs_of_basic_rp_follow_the_definition(route):
    data = blocks()
    expected = iterate(dense_kernel(data, 4), data, 1, 300)
    assert_close(residual_propagation(data, gamma=None, hops=4, step_size=1, steps=300), expected)


def test_the_first_step_is_label_propagation():
    data = karate()
    y = one_hot(data.y) * data.train_mask[:, None].double()
    scores = residual_propagation(data, hops=3, step_size=1, steps=1)
    assert_close(scores, (dense_kernel(data, 3) @ y).float())


@pytest.mark.parametrize("twins", [False, True])
def test_the_limit_is_kernel_regression(route, twins):
    data = blocks(30)
    train = data.train_mask.nonzero().flatten()
    if twins:  # equal features make the kernel singular
        data.x[train[1]] = data.x[train[0]]
    theta, y = dense_kernel(data, 0, 1.0), one_hot(data.y[train]).double()
    expected = theta[:, train] @ theta[train][:, train].pinverse(1e-10) @ y
    assert_close(residual_propagation(data, hops=0, gamma=1.0, steps=10**4), expected)


def test_basic_rp_is_gradient_descent_on_a_linear_network():
    data = blocks()
    a, y = dense_kernel(data, 2), one_hot(data.y).double()
    weights = torch.zeros_like(y, requires_grad=True)
    optimizer = torch.optim.SGD([weights], lr=0.7)
    for _ in range(15):
        optimizer.zero_grad()
        (0.5 * (a @ weights - y)[data.train_mask].square().sum()).backward()
        optimizer.step()
    scores = residual_propagation(data, hops=4, gamma=None, step_size=0.7, steps=15)
    assert_close(scores, a @ weights.detach())


@pytest.mark.parametrize("gamma", [None, 0.1])
def test_the_step_is_the_best_on_validation_with_ties_to_the_lower_error(route, gamma):
    data = blocks(150, validate=True, homophily=0.5)
    theta = dense_kernel(data, 2, gamma)
    seen = {t: accuracy(iterate(theta, data, 1, t), data, "val_mask") for t in range(1, 41)}
    kernel = PropagationKernel(data.edge_index, data.x, hops=2, gamma=gamma)
    fit = fit_residuals(kernel, data, step_size=1, steps=40)
    assert dict(zip(fit.history.epochs, fit.history.scores, strict=True)) == pytest.approx(seen)
    wanted, tied = torch.eye(3)[data.y], [t for t in seen if seen[t] == max(seen.values())]
    errors = {t: (iterate(theta, data, 1, t) - wanted)[data.val_mask].norm() for t in tied}
    assert fit.history.best_epoch == min(errors, key=errors.get)
    assert_close(fit.prediction, iterate(theta, data, 1, fit.history.best_epoch))
    seventh = iterate(theta, data, 1, 7)[data.val_mask]
    fit = fit_residuals(kernel, data, step_size=1, steps=40, metric=lambda f, y: -f.dist(seventh))
    assert fit.history.best_epoch == 7


@pytest.mark.parametrize("gamma", [None, "auto"])
def test_held_out_labels_are_never_read_and_inputs_never_change(route, device, gamma):
    data = blocks(validate=True)
    scrambled, missing = scramble_test_labels(data).to(device), data.clone().to(device)
    missing.y[data.test_mask] = -1
    data = data.to(device)
    before = data.clone()
    with no_stray_tensors():
        scores = residual_propagation(data, gamma=gamma, steps=50)
    assert (scores.dtype, scores.device) == (data.x.dtype, data.x.device)
    assert all(torch.equal(data[key], before[key]) for key in ("x", "y", "edge_index"))
    for other in scrambled, missing:
        assert_close(residual_propagation(other, gamma=gamma, steps=50), scores)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(graphs(), st.integers(0, 999), st.booleans())
def test_the_defaults_converge_on_any_graph(graph, seed, features):
    generator, n = torch.Generator().manual_seed(seed), graph.num_nodes
    x = torch.randn(n, 2, generator=generator, dtype=torch.float64) * 10.0 ** (seed % 9 - 4)
    train = torch.randperm(n, generator=generator)[: 1 + seed % n]
    y = torch.randn(len(train), 2, generator=generator, dtype=torch.float64)
    kernel = PropagationKernel(graph, x if features else None)
    path = ResidualPath(kernel, train, y, steps=10_000)
    block = (kernel @ torch.eye(n, dtype=torch.float64))[train][:, train]
    rates = path.step_size * torch.linalg.eigvalsh(block)
    assert rates.min() > -1e-9
    assert 0.5 < rates.max() < 1 + 1e-9
    errors = torch.stack([(path.at(t)[train] - y).norm() for t in (0, 1, 2, 10, 100, 10_000)])
    assert (errors.diff() < 1e-9).all()


def test_citeseer_reaches_the_published_accuracy():
    data = datasets.load("citeseer")
    data.x = torch.nn.functional.normalize(data.x, p=1)
    scores = residual_propagation(data, hops=3, step_size=10, steps=1000, gamma=20)
    assert accuracy(scores, data, "test_mask") == pytest.approx(73.0, abs=0.7)


def test_unit_weights_change_nothing_and_others_count():
    data = karate()
    plain = residual_propagation(data)
    assert accuracy(plain, data, "test_mask") > 90
    data.edge_weight = torch.ones(data.num_edges)
    assert_close(residual_propagation(data), plain)
    data.edge_weight = 1.0 + data.edge_index.sum(0)
    scores = residual_propagation(data, hops=2, step_size=1, steps=5)
    assert_close(scores, iterate(dense_kernel(data, 2), data, 1, 5).float())


def test_unreached_nodes_keep_zero_rows_or_the_mean(route):
    data = on_path([0, 1, 1, 1, 1, 1], [0, 1])
    assert predict(residual_propagation(data, hops=2))[4:].tolist() == [-1, -1]
    data.edge_index = data.edge_index[:, :0]
    assert predict(residual_propagation(data)).tolist() == [0, 1, -1, -1, -1, -1]
    data.y = data.y + 7.0
    assert residual_propagation(data).flatten().tolist() == [7, 8, 7.5, 7.5, 7.5, 7.5]


def test_regression_is_not_clipped(route):
    data = on_path([-3.0, torch.nan, torch.nan, torch.nan, 5.0], [0, 4])
    assert_close(residual_propagation(data)[::2, 0], torch.tensor([-3.0, 1, 5]))


@pytest.mark.parametrize("gamma", [None, "auto"])
def test_regression_follows_the_units_of_its_targets(route, gamma):
    data = blocks(validate=True)
    data.y = torch.stack([data.y + data.x[:, 0], torch.ones(60)], 1)
    scores = residual_propagation(data, gamma=gamma, steps=60)
    assert (scores - data.y)[data.test_mask, 0].square().mean() < data.y[:, 0].var()
    data.y = 1000 + 5 * data.y
    assert_close(residual_propagation(data, gamma=gamma, steps=60), 1000 + 5 * scores)


@pytest.mark.parametrize("layout", ["dense", "coo", "integer", "half"])
def test_features_in_any_form_and_with_an_offset(route, layout):
    data = blocks()
    data.x = (torch.rand(60, 40) < 0.1).float()
    data.x[:, 0] += 2000
    expected = iterate(dense_kernel(data, 1, 0.2), data, 1, 20).float()
    forms = {"coo": data.x.to_sparse(), "integer": data.x.long(), "half": data.x.half()}
    data.x = forms.get(layout, data.x)
    scores = residual_propagation(data, hops=1, gamma=0.2, step_size=1, steps=20)
    assert_close(scores, expected.to(scores.dtype))


def test_the_default_width_follows_the_features():
    data = blocks()
    mean = torch.cdist(data.x, data.x).square().mean()
    assert PropagationKernel(data.edge_index, data.x).gamma == pytest.approx(1 / mean.item())
    moved = data.clone()
    moved.x = 1e6 + 300 * data.x
    assert_close(residual_propagation(moved, steps=50), residual_propagation(data, steps=50))
    assert PropagationKernel(data.edge_index, torch.full((60, 3), 0.1)).gamma is None


def test_odd_hops_that_diverge_stop_with_a_warning():
    data = on_path([1, 0, 1], [0, 1, 2])
    with pytest.warns(RuntimeWarning, match="even number of hops"):
        scores = residual_propagation(data, hops=1, steps=10_000)
    assert scores.abs().max() < 5


def test_basic_rp_has_no_size_limit_and_the_feature_kernel_has():
    n = 200_000
    line = torch.arange(n)
    edges = torch.stack([line[:-1], line[1:]])
    data = Data(x=line[:, None].float(), y=line // (n // 2), train_mask=line % 5 == 0)
    data.edge_index = torch.cat([edges, edges.flip(0)], 1)
    scores = residual_propagation(data, gamma=None, hops=4, steps=3)
    assert (predict(scores) != data.y).sum() <= 2
    with pytest.raises(ValueError, match="50,000 nodes.*gamma=None"):
        residual_propagation(data)
    with pytest.raises(ValueError, match="25,000 nodes.*gamma=None"):
        residual_propagation(data.subgraph(line[:30_000]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hops": -1}, "hops"),
        ({"hops": 1.5}, "hops"),
        ({"steps": 0}, "steps"),
        ({"step_size": 0}, "step_size"),
        ({"step_size": 1000}, "diverges"),
        ({"step_size": 1000, "gamma": None, "hops": 3}, "diverges"),
        ({"gamma": -1}, "gamma"),
        ({"gamma": "scale"}, "gamma"),
        ({"alpha": 0}, "alpha"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        residual_propagation(blocks(), **options)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train_mask": torch.tensor([1, 0, 1])}, "train_mask"),
        ({"train_mask": mask(3, [])}, "train_mask"),
        ({"val_mask": mask(3, [])}, "val_mask"),
        ({"edge_weight": torch.tensor([1, 1, -2, -2.0])}, "edge 2"),
        ({"edge_index": torch.tensor([[0, 3], [3, 0]])}, "edge 0"),
        ({"edge_index": torch.tensor([[0, 1, 2], [1, 2, 0]])}, "undirected"),
        ({"x": torch.tensor([[0], [torch.nan], [1]])}, "NaN"),
        ({"x": torch.ones(3)}, "shape"),
        ({"x": None}, "x is missing"),
    ],
)
def test_bad_data_is_named(changes, message):
    data = on_path([0, 1, 1], [0, 2])
    data.x = torch.eye(3)
    data.update(changes)
    with pytest.raises(ValueError, match=message):
        residual_propagation(data, gamma=1.0)


def test_the_closed_form_refuses_what_it_cannot_answer():
    edges, nodes, y = arcs(nx.path_graph(3)), torch.tensor([0]), torch.ones(1, 1)
    with pytest.raises(ValueError, match="even hops"):
        ResidualPath(PropagationKernel(edges, hops=1), nodes, y, steps=5)
    with pytest.raises(ValueError, match="floating point"):
        ResidualPath(PropagationKernel(edges), nodes, y.long(), steps=5)
    with pytest.raises(ValueError, match="between 0 and 5"):
        ResidualPath(PropagationKernel(edges), nodes, y, steps=5).at(6)


def test_the_loop_returns_an_earlier_best_step_and_passes_over_nan_ratings(device):
    data = blocks(validate=True)
    expected = iterate(dense_kernel(data, 3), data, 1, 2)
    ratings, data = iter([torch.nan, 5.0, 4.0, torch.nan]), data.to(device)
    kernel = PropagationKernel(data.edge_index, hops=3)
    fit = fit_residuals(kernel, data, step_size=1, steps=4, metric=lambda f, y: next(ratings))
    assert fit.history.best_epoch == 2
    assert_close(fit.prediction.cpu(), expected)


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize(("hops", "gamma"), [(3, None), (2, None), (1, "auto")])
def test_the_model_and_the_history_describe_the_chosen_step(route, device, hops, gamma, regression):
    data = blocks(validate=True).to(device)
    data.edge_weight = 1.0 + data.edge_index.sum(0)
    y = data.y[:, None] + 10 + data.x[:, :2] if regression else one_hot(data.y)
    data.y = y if regression else data.y
    kernel = PropagationKernel(data, data.x, hops=hops, gamma=gamma, alpha=0.8)
    fit = fit_residuals(kernel, data, steps=150)
    assert_close(fit.model(data.x, data.edge_index, data.edge_weight), fit.prediction)
    best = fit.history.epochs.index(fit.history.best_epoch)
    loss = (fit.prediction - y)[data.train_mask].square().mean()
    assert fit.history.losses[best] == pytest.approx(loss.item())
    assert fit.history.scores[best] == fit.history.best_score == max(fit.history.scores)
    with pytest.raises(ValueError, match="60 nodes"):
        fit.model(data.x[:-1], data)


@pytest.mark.parametrize("hops", [2, 3])
def test_without_validation_nodes_the_last_step_is_kept(hops):
    fit = fit_residuals(PropagationKernel(data := blocks(), hops=hops), data, steps=40)
    assert (fit.history.best_epoch, fit.history.scores) == (40, [])
    assert_close(fit.prediction, iterate(dense_kernel(data, hops), data, fit.model.step_size, 40))
