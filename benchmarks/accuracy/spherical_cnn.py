"""Digits painted on a sphere of 24 × 48 points, about the north pole ("upright") or after a uniform
random rotation: 3,500 training, 500 validation and 1,000 test images, with a new split for each of
3 seeds. Networks train for 12 epochs with Adam, in batches of 32, on images stretched at random by
up to 15%, and keep their best validation epoch. Unless a row says otherwise, training and
validation digits are upright. The planar CNN that trains on rotated digits gets fresh rotations in
each of 24 epochs. The spherical CNN has 16 and 48 channels, bandwidths 8 and 4, and ReLU grids of 8
and 6 rings (8 and 4 in the "coarse" rows). Its design is the outcome of about 20 short runs on the
validation digits of seed 0, upright and rotated; the planar CNN has its authors' layers, and the
best of three rates on upright digits, which was not retuned for rotated training. The power
spectrum is the length of each of 24 degrees' coefficients, given to logistic regression. The
published numbers are for Cohen et al. (2018), on the whole of MNIST, as [listed by
Wizwand](https://www.wizwand.com/paper/68fa65aa1e209131cea0bc0d); we have not checked them against
the paper."""

from functools import cache, partial

import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gdlbook import datasets, default_device
from gdlbook.spectral import fit_signals
from gdlbook.spherical import (
    Painted,
    PlanarCNN,
    Sphere,
    SphericalCNN,
    degree_blocks,
    paint,
    random_rotations,
)
from gdlbook.training import seeded

SPHERE = Sphere(24)


def network(make, data, *, lr, epochs=12, rotate=False):
    model = make(SPHERE.resolution).to(default_device())
    fit_signals(Painted(model, SPHERE, rotate=rotate), data, epochs=epochs, batch_size=32, lr=lr)
    return lambda x: torch.cat([model(batch).argmax(1) for batch in x.split(50)])


def power_spectrum(data):
    def features(x):
        degrees = degree_blocks(SPHERE.analyse(x.T), domain="sphere")
        return torch.stack([block.norm(dim=0) for block in degrees], 1).cpu().numpy()

    x = paint(data.x[data.train_mask].view(-1, 28, 28), SPHERE.points)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    model.fit(features(x), data.y[data.train_mask].cpu().numpy())
    return lambda x: torch.from_numpy(model.predict(features(x))).to(x.device)


@cache
def scores(train, seed):
    data = datasets.load("mnist", seed=seed).to(default_device())
    classify = train(data)
    images, y = data.x[data.test_mask].view(-1, 28, 28), data.y[data.test_mask]
    with seeded(1000 + seed):  # every method meets the same rotations
        tests = {"upright": None, "rotated": random_rotations(len(y))}
    with torch.no_grad():
        return {
            name: 100 * (classify(paint(images, SPHERE.points, turns)) == y).double().mean()
            for name, turns in tests.items()
        }


def run(table):
    methods = {
        "Spherical CNN": partial(network, SphericalCNN, lr=0.05),
        "Spherical CNN, coarse last grid": partial(
            network, partial(SphericalCNN, grids=(8, 4)), lr=0.05
        ),
        "Planar CNN": partial(network, PlanarCNN, lr=0.01),
        "Planar CNN, trained rotated": partial(network, PlanarCNN, lr=0.01, epochs=24, rotate=True),
        "Power spectrum, linear": power_spectrum,
    }
    published = {("upright", "Spherical CNN"): 96.0, ("rotated", "Spherical CNN"): 93.4}
    for test in "upright", "rotated":
        for name, train in methods.items():
            table.add(
                f"Digits, {test}",
                name,
                lambda seed, train=train, test=test: scores(train, seed)[test],
                seeds=3,
                published=published.get((test, name)),
            )
