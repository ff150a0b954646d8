import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch_geometric.data import Data

from gdlbook.spectral import fit_signals
from gdlbook.spherical import (
    GridActivation,
    Painted,
    PlanarCNN,
    RotationCorrelation,
    RotationGroup,
    Sphere,
    SphereCorrelation,
    SphericalCNN,
    Standardise,
    harmonics,
    paint,
    random_rotations,
    rotate,
    rotation,
    wigner,
)
from gdlbook.training import seeded
from tests.helpers import no_stray_tensors, scramble_test_labels


def table(rotations):
    return torch.cat([d.flatten(-2) for d in wigner(rotations, 3)], -1)


def evaluate(basis, spectrum):
    return torch.tensordot(basis, spectrum, 1)


def with_bias(layer):
    nn.init.normal_(layer.bias)
    return layer.double()


def small(**options):
    return SphericalCNN(4, hidden=(4, 8), bandwidths=(4, 3), classes=2, **options)


def test_correlation_on_the_sphere_equals_quadrature():
    layer, f = with_bias(SphereCorrelation(2, 4, bandwidth=3)), torch.randn(9, 5, 2).double()
    sphere, r = Sphere(5, bandwidth=3), random_rotations(1)[0]
    moved = evaluate(harmonics(sphere.points @ r, 3), layer.weight)
    direct = torch.einsum("p,pio,pbi->bo", sphere.weights, moved, sphere.synthesise(f))
    assert_close(evaluate(table(r), layer(f)), direct + layer.bias)


def test_correlation_on_rotations_equals_quadrature():
    layer, g = with_bias(RotationCorrelation(2, 4, bandwidth=3)), torch.randn(35, 5, 2).double()
    group, r = RotationGroup(3), random_rotations(1)[0]
    moved = evaluate(table(r.T @ group.rotations), layer.weight)
    direct = torch.einsum("p,pio,pbi->bo", group.weights, moved, group.synthesise(g))
    assert_close(evaluate(table(r), layer(g)), direct + layer.bias)


def test_a_stack_with_a_squaring_activation_is_exactly_equivariant():
    stack = nn.Sequential(
        Standardise(),
        with_bias(SphereCorrelation(2, 3, bandwidth=3)),
        GridActivation(3, 3, resolution=4, function=torch.square),
        Standardise(),
        with_bias(RotationCorrelation(3, 2, bandwidth=3)),
    )
    f, r = torch.randn(9, 5, 2).double(), random_rotations(1)[0]
    assert_close(stack(rotate(f, r, domain="sphere")), rotate(stack(f), r, domain="rotations"))


def test_relu_aliases_less_on_a_finer_grid():
    g, r = torch.randn(35, 20, 1).double(), random_rotations(1)[0]

    def error(resolution):
        relu = GridActivation(3, 3, resolution=resolution)
        gap = relu(rotate(g, r, domain="rotations")) - rotate(relu(g), r, domain="rotations")
        return gap.norm() / relu(g).norm()

    assert error(3) > 0.03
    assert error(9) < error(3) / 8


def test_the_network_ignores_grid_spins_offset_and_scale():
    model, x = small(grids=(4, 4)).double(), torch.rand(6, 4, 8).double()
    moved = 1000 * x.roll(3, -1) + 5
    assert_close(model(moved.flatten(1)), model(x.flatten(1)), atol=1e-4, rtol=0)


def test_an_example_does_not_depend_on_its_batch():
    model, x = small().eval(), torch.rand(3, 32)
    assert_close(model(x[:1]), model(x)[:1])


@pytest.mark.parametrize("x", [torch.zeros(2, 32), torch.ones(2, 32), torch.eye(1, 32)])
def test_blank_and_lone_examples_train_after_inference(x):
    model = small()
    with torch.inference_mode():
        model.eval()(x)
    model.train()(x).square().sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_training_learns_a_rotated_task_without_reading_test_labels():
    sphere, y, index = Sphere(4), torch.arange(80) % 2, torch.arange(80)
    height = random_rotations(80)[..., 2] @ sphere.points.T
    x = torch.where(y[:, None] == 0, height.exp(), height.square()).float()
    masks = {"train_mask": index < 40, "val_mask": index // 20 == 2, "test_mask": index >= 60}
    data, logits = Data(x=x, y=y, **masks), []
    for version in data, scramble_test_labels(data):
        with seeded(0):
            logits.append(fit_signals(small(), version, epochs=6, batch_size=8, lr=0.03).prediction)
    assert torch.equal(*logits)
    assert torch.equal(logits[0].argmax(1), y)


def test_projection_reads_the_image_upright():
    image = torch.tensor([[[1.0, 2], [3, 4]]])
    # The pixel centres lie at (±1/2, ±1/2) on the plane.
    points = torch.tensor([[-2.0, 2, 1], [2, 2, 1], [-2, -2, 1], [2, -2, 1], [0, 0, -3]]) / 3
    assert_close(paint(image, points, size=1), torch.tensor([[1.0, 2, 3, 4, 0]]))


def test_a_quarter_turn_of_the_sphere_turns_the_image():
    images, points = torch.rand(2, 5, 5).double(), Sphere(5).points
    turns = rotation(torch.tensor([math.pi / 2, 0], dtype=torch.float64), 0, 0)
    expected = paint(torch.stack([images[0].rot90(), images[1]]), points)
    assert_close(paint(images, points, turns), expected)


def test_painting_stretches_in_training_only():
    sphere, x = Sphere(4), torch.rand(3, 25)
    painted, plain = Painted(nn.Identity(), sphere), paint(x.view(3, 5, 5), sphere.points)
    assert not torch.allclose(painted(x), plain)
    assert_close(painted.eval()(x), plain)
    assert not torch.allclose(Painted(nn.Identity(), sphere, rotate=True).eval()(x), plain)


@pytest.mark.parametrize("make", [small, lambda: PlanarCNN(4, classes=2)])
def test_models_stay_on_their_device(make, device):
    model = Painted(make(), Sphere(4), rotate=True).to(device)
    x = torch.rand(3, 25, device=device)
    with no_stray_tensors():
        out = model(x)
    assert (out.shape, out.device) == ((3, 2), x.device)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: small()(torch.ones(2, 31)), r"Sphere\(4\)"),
        (lambda: small(in_channels=3)(torch.ones(2, 32)), r"\(batch, 32, 3\)"),
        (lambda: small(grids=(4,)), "one grid per layer"),
        (lambda: SphericalCNN(8, hidden=(4,)), "one bandwidth per layer"),
        (lambda: SphericalCNN(4), "too coarse"),
        (lambda: SphereCorrelation(1, 2, bandwidth=3)(torch.ones(4, 1, 1)), r"\(9, batch, 1\)"),
        (lambda: paint(torch.ones(1, 2, 3), torch.eye(3)), "side, side"),
        (lambda: paint(torch.ones(1, 2, 2), 2 * torch.eye(3)), "unit vectors"),
        (lambda: paint(torch.ones(3, 2, 2), torch.eye(3), random_rotations(2)), "each of the 3"),
        (lambda: Painted(nn.Identity(), Sphere(2))(torch.ones(1, 8)), "square images"),
        (lambda: Painted(nn.Identity(), Sphere(2), stretch=1), "stretch"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
