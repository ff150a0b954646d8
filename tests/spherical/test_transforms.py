import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y
from torch.testing import assert_close

from gdlbook.spherical import (
    RotationGroup,
    Sphere,
    degree_blocks,
    harmonics,
    random_rotations,
    rotate,
    rotation,
    wigner,
)
from tests.helpers import no_stray_tensors

angles = st.tuples(*[st.floats(-7, 7) | st.sampled_from([0.0, math.pi])] * 3)


def table(rotations, bandwidth):
    return torch.cat([d.flatten(-2) for d in wigner(rotations, bandwidth)], -1)


def test_harmonics_match_scipy():
    beta = torch.tensor([0, 0.3, 1.4, 2.9, math.pi], dtype=torch.float64)
    alpha = torch.tensor([0, 5.0, 1.0, 2.5, 1.0], dtype=torch.float64)
    ours = harmonics(3 * rotation(alpha, beta, 0)[..., 2], 64)
    for degree in 0, 1, 2, 7, 63:
        for m in range(-degree, degree + 1):
            y = sph_harm_y(degree, abs(m), beta.numpy(), alpha.numpy()) * (-1) ** m
            expected = (y.imag if m < 0 else y.real) * math.sqrt((8 if m else 4) * math.pi)
            assert_close(ours[:, degree**2 + degree + m], torch.from_numpy(expected))


@pytest.mark.parametrize(("resolution", "bandwidth"), [(1, 1), (2, 2), (9, 9), (12, 5)])
def test_the_grid_makes_harmonics_orthonormal(resolution, bandwidth):
    sphere, eye = Sphere(resolution, bandwidth=bandwidth), torch.eye(bandwidth**2).double()
    assert_close(sphere.analyse(sphere.synthesise(eye)), eye)


def test_euler_angles_match_scipy():
    expected = Rotation.from_euler("ZYZ", [0.3, 1.1, -2.0]).as_matrix()
    assert_close(rotation(0.3, 1.1, -2.0), torch.from_numpy(expected))


def test_random_rotations_are_uniform():
    assert table(random_rotations(4000), 3).mean(0)[1:].abs().max() < 0.04


@settings(max_examples=15, deadline=None, derandomize=True)
@given(angles, angles)
def test_wigner_matrices_are_an_orthogonal_representation(first, second):
    r, q = rotation(*first), rotation(*second)
    for a, b, product in wigner(torch.stack([r, q, r @ q]), 5):
        assert_close(a @ b, product)
        assert_close(a @ a.T, torch.eye(len(a)).double())
    assert_close(wigner(r, 2)[1], r[[1, 2, 0]][:, [1, 2, 0]])


def test_rotating_a_spectrum_moves_the_signal():
    (r, q), x = random_rotations(2), torch.randn(9, 3).double()
    f, g = torch.randn(25, 2).double(), torch.randn(84, 2).double()
    assert_close(harmonics(x, 5) @ rotate(f, r, domain="sphere"), harmonics(x @ r, 5) @ f)
    assert_close(table(q, 4) @ rotate(g, r, domain="rotations"), table(r.T @ q, 4) @ g)


@pytest.mark.parametrize(("resolution", "bandwidth"), [(1, 1), (3, 1), (5, 5), (6, 3)])
def test_the_factorised_transform_equals_the_dense_one(resolution, bandwidth, device):
    group = RotationGroup(resolution, bandwidth=bandwidth)
    dense = table(group.rotations, bandwidth).to(device)
    eye = torch.eye(group.size, dtype=torch.float64, device=device)
    assert_close(group.synthesise(eye), dense)
    assert_close(group.analyse(dense), eye)
    values = torch.randn(len(dense), dtype=torch.float64, device=device)
    sizes = torch.arange(1, 2 * bandwidth, 2, device=device)
    expected = sizes.repeat_interleave(sizes**2) * (group.weights.to(device) * values @ dense)
    assert_close(group.analyse(values), expected)


def test_transforms_keep_dtype_and_device(device):
    f, g = torch.randn(9, 2, device=device), torch.randn(35, 0, device=device)
    with no_stray_tensors():
        sphere, group, r = Sphere(3), RotationGroup(3), random_rotations(1)[0]
        outputs = [
            sphere.analyse(sphere.synthesise(f)),
            group.analyse(group.synthesise(g)),
            rotate(f, r, domain="sphere"),
            harmonics(f.T[:, :3], 3),
            wigner(r.to(f), 3)[2],
        ]
        assert len(group.rotations) == len(group.weights)
    assert {(out.dtype, out.device) for out in outputs} == {(f.dtype, f.device)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Sphere(0), "positive integer"),
        (lambda: Sphere(2.5), "positive integer"),
        (lambda: Sphere(3, bandwidth=4), "too coarse"),
        (lambda: Sphere(10_000), "limited to 64"),
        (lambda: RotationGroup(33), "limited to 32"),
        (lambda: Sphere(2).analyse(torch.ones(1, 8)), r"shape \(8, ...\)"),
        (lambda: Sphere(2).analyse(torch.ones(8).long()), "floating point"),
        (lambda: harmonics(torch.zeros(3), 2), "direction"),
        (lambda: wigner(-torch.eye(3), 2), "reflection"),
        (lambda: wigner(2 * torch.eye(3), 2), "orthogonal"),
        (lambda: wigner(torch.eye(3) * math.nan, 2), "orthogonal"),
        (lambda: degree_blocks(torch.ones(9), domain="rotations"), "whole degrees"),
        (lambda: degree_blocks(torch.ones(9), domain="torus"), "domain"),
        (lambda: rotate(torch.ones(9), random_rotations(2), domain="sphere"), "one 3 × 3"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(("resolution", "bandwidth"), [(1, 1), (5, 5), (7, 3)])
def test_the_factorised_transform_on_the_sphere_equals_the_dense_one(resolution, bandwidth):
    sphere = Sphere(resolution, bandwidth=bandwidth)
    assert_close(sphere.synthesise(torch.eye(bandwidth**2).double()), sphere.basis)
    eye = torch.eye(len(sphere.points)).double()
    assert_close(sphere.analyse(eye), sphere.basis.T * sphere.weights)


def test_harmonics_are_differentiable_even_at_the_pole():
    points = torch.tensor([[0.0, 0, 1], [0.3, -2, 0.5]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: harmonics(x, 5), points)


def test_harmonics_of_high_degree_survive_single_precision():
    points = Sphere(64).points[::97]
    assert_close(harmonics(points.float(), 64).double(), harmonics(points, 64), atol=2e-3, rtol=0)
