"""Random inputs in float32, with tables built outside the timing on both sides. Layers are timed
forward and backward, each in its own library's layout. e3nn's correlations are its `Linear` between
the matching representations. "Dense tables" are products with a table of all Wigner matrices: that
is how e3nn's `SO3Grid` works, but we give it our grid, which is smaller than its own. The ReLU goes
from a spectrum to one of half the bandwidth, and the sphere's transform goes there and back."""

import copy

import numpy as np
import torch
from e3nn import o3
from scipy.ndimage import map_coordinates
from torch import nn
from torch.nn.functional import cross_entropy, normalize
from torch_harmonics import InverseRealSHT, RealSHT

from benchmarks.speed_table import agreement
from benchmarks.workloads import with_gradients
from gdlbook import default_device, spherical
from gdlbook.training import descend, seeded


def randn(*shape):
    return torch.randn(*shape, device=default_device())


def layer_step(layer, x, *weights):
    """The work of one layer in a training step."""
    x = x.detach().requires_grad_()
    return with_gradients(lambda: layer(x), [x, *weights])


def harmonics(table, bandwidth, count):
    points = normalize(randn(count, 3))
    turned = points[:, [1, 2, 0]]  # e3nn's pole is on the y axis
    peer = o3.SphericalHarmonics(list(range(bandwidth)), True, "component")
    check = agreement(spherical.harmonics(points, bandwidth), peer(turned), tolerance=1e-3)
    table.add(
        "Spherical harmonics",
        f"bandwidth {bandwidth}, {count:,} points",
        lambda: spherical.harmonics(points, bandwidth),
        {"e3nn": lambda: peer(turned)},
        check=check,
    )


def wigner(table, bandwidth, count):
    angles = torch.rand(3, count) * 3
    rotations = spherical.rotation(*angles).float().to(default_device())

    def ours():
        return spherical.wigner(rotations, bandwidth)

    def theirs():
        return [o3.wigner_D(degree, *angles) for degree in range(bandwidth)]

    check = agreement(ours()[-1], theirs()[-1], tolerance=1e-3)
    case = f"bandwidth {bandwidth}, {count} rotations"
    table.add("Wigner matrices", case, ours, {"e3nn": theirs}, check=check)


def round_trip(bandwidth, signals):
    sphere, values = spherical.Sphere(bandwidth), randn(2 * bandwidth**2, signals)
    return lambda: sphere.synthesise(sphere.analyse(values)), values


def sphere_transform(table, bandwidth, signals):
    ours, values = round_trip(bandwidth, signals)
    maps = values.T.reshape(signals, bandwidth, -1).contiguous()
    options = {"lmax": bandwidth, "mmax": bandwidth, "grid": "legendre-gauss"}
    ways = (way(bandwidth, 2 * bandwidth, **options) for way in (RealSHT, InverseRealSHT))
    peer = nn.Sequential(*ways).to(maps)
    check = agreement(ours(), peer(maps).flatten(1).T, tolerance=1e-3)
    case = f"bandwidth {bandwidth}, {signals} signals"
    table.add("Sphere transform", case, ours, {"torch-harmonics": lambda: peer(maps)}, check=check)


def as_e3nn(spectrum, domain):
    """e3nn puts the coefficients last, and stores each block by columns."""
    parts = spherical.degree_blocks(spectrum.detach(), domain=domain)
    if domain == "rotations":
        parts = [part.transpose(0, 1).flatten(0, 1) for part in parts]
    return torch.cat(parts).permute(1, 2, 0).contiguous()


def correlation(table, domain, bandwidth, before, after):
    on_sphere = domain == "sphere"
    make = spherical.SphereCorrelation if on_sphere else spherical.RotationCorrelation
    layer = make(before, after, bandwidth=bandwidth).to(default_device())
    x = randn(len(layer.weight), 32, before)
    blocks = o3.Irreps([(2 * degree + 1, (degree, 1)) for degree in range(bandwidth)])
    source = o3.Irreps([(1, irrep) for _, irrep in blocks]) if on_sphere else blocks
    peer = o3.Linear(source, blocks, f_in=before, f_out=after, internal_weights=False).to(x.device)
    scales = [torch.full((m * i.dim,), (before / m) ** 0.5) for m, i in source]
    weight = (as_e3nn(layer.weight, domain) * torch.cat(scales).to(x)).requires_grad_()
    theirs = as_e3nn(x, domain)
    table.add(
        "Sphere correlation" if on_sphere else "Rotation correlation",
        f"bandwidth {bandwidth}, {before} to {after} channels, batch 32",
        layer_step(layer, x, layer.weight),
        {"e3nn": layer_step(lambda x: peer(x, weight), theirs, weight)},
        check=agreement(as_e3nn(layer(x), "rotations"), peer(theirs, weight), tolerance=1e-4),
    )


class DenseActivation(nn.Module):
    def __init__(self, layer):
        super().__init__()
        # Transforming the identity gives the same tables as wigner(), far sooner.
        self.up = layer.before.synthesise(torch.eye(layer.before.size, device=default_device()))
        sizes = torch.arange(1, 2 * layer.after.bandwidth, 2, device=self.up.device)
        down = sizes.repeat_interleave(sizes**2)[:, None] * self.up[:, : layer.after.size].T
        self.down = (down * layer.before.weights.to(self.up)).contiguous()

    def forward(self, x):
        return (self.down @ (self.up @ x.flatten(1)).relu()).unflatten(1, x.shape[1:])


def activation(table, bandwidth, signals):
    ours = spherical.GridActivation(bandwidth, bandwidth // 2)
    dense, x = DenseActivation(ours), randn(ours.before.size, signals) / bandwidth
    table.add(
        "ReLU on rotations",
        f"bandwidth {bandwidth}, {signals} signals",
        layer_step(ours, x),
        {"dense tables": layer_step(dense, x)},
        check=agreement(ours(x), dense(x), tolerance=1e-4),
    )


def stepping(model, batch):
    x, y = randn(batch, 2 * 24**2), torch.arange(batch, device=default_device()) % 10
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    return lambda: descend(optimizer, cross_entropy(model(x), y))


def training_step(table):
    ours, x = spherical.SphericalCNN(24).to(default_device()), randn(32, 2 * 24**2)
    dense = copy.deepcopy(ours)
    for i, layer in enumerate(dense.layers):
        if isinstance(layer, spherical.GridActivation):
            dense.layers[i] = DenseActivation(layer)
    check = agreement(ours(x), dense(x), tolerance=1e-3)
    peers = {"dense tables": stepping(dense, 32)}
    table.add(
        "Spherical CNN step", "the chapter's, batch 32", stepping(ours, 32), peers, check=check
    )


def projection(table, count, rotated):
    images, points = randn(count, 28, 28), spherical.Sphere(24).points
    turns = spherical.random_rotations(count) if rotated else None
    pages = images.cpu().numpy()

    def ours():
        return spherical.paint(images, points, turns)

    def theirs():
        x, y, z = np.moveaxis(points.numpy() @ (turns.numpy() if rotated else np.eye(3)), -1, 0)
        places = 13.5 + np.stack([-y, x], -2) * (10 / (1 + z))[..., None, :]
        pairs = zip(pages, np.broadcast_to(places, (count, 2, len(points))), strict=True)
        return np.stack([map_coordinates(*pair, order=1, mode="grid-constant") for pair in pairs])

    case = f"{count:,} images, {'each rotated' if rotated else 'upright'}"
    check = agreement(ours(), theirs(), tolerance=1e-3)
    table.add("Painting on the sphere", case, ours, {"SciPy": theirs}, check=check)


@seeded(0)
def run(table):
    for bandwidth, count in (4, 1_000), (12, 50_000):
        harmonics(table, bandwidth, count)
    for bandwidth, count in (4, 500), (12, 20):
        wigner(table, bandwidth, count)
    for bandwidth, signals in (8, 512), (64, 64):
        sphere_transform(table, bandwidth, signals)
    for shape in ("sphere", 8, 1, 16), ("sphere", 16, 8, 16):
        correlation(table, *shape)
    for shape in ("rotations", 4, 16, 48), ("rotations", 10, 20, 40):
        correlation(table, *shape)
    for bandwidth, signals in (4, 512), (8, 512), (14, 128):
        activation(table, bandwidth, signals)
    training_step(table)
    projection(table, 32, rotated=False)
    projection(table, 1_000, rotated=True)

    def transform(bandwidth):
        return round_trip(bandwidth, 512)[0]

    def step(batch):
        return stepping(spherical.SphericalCNN(24).to(default_device()), batch)

    table.growth(
        "Sphere transform", transform, 6, unit="degrees", complexity="B^3", time=1000, memory=100
    )
    table.growth("Spherical CNN step", step, 32, unit="examples", complexity=r"\text{batch}")
    table.refusal("Sphere transform", lambda: spherical.Sphere(1_000))
    table.refusal("Transform on rotations", lambda: spherical.RotationGroup(64))
