"""All data are synthetic, so nothing here compares with the paper's KinFaceW scores. Each seed
draws new pairs, half of them kin, and splits them 60/20/20: 40,000 pairs of twelve traits, or
20,000 pairs of faces at 32 pixels a side. Heritability is 0.5 unless the row says otherwise. The
optimal test is the likelihood ratio on the true traits, scored on the same test pairs; for faces it
is an upper bound. The star has widths 32 and 8, against the paper's 512 and 4, and faces go through
a small CNN with 16 features, trained from scratch. Every model trains with Adam on a cosine
schedule: 8 epochs in batches of 256 on traits, 6 epochs in batches of 128 on faces. For each model
and data set, the first seed's validation accuracy chooses the rate from 0.003 and 0.01, and each
run's validation accuracy chooses its epoch. The ablations reuse the rate of the full star, and
the other sets of faces that of the first.
"""

from functools import cache, lru_cache, partial

import torch

from gdlbook import datasets, default_device
from gdlbook.kinship import (
    CosineComparison,
    KinshipNetwork,
    MLPComparison,
    SmallCNN,
    StarComparison,
    colour_baseline,
    fit_pairs,
    log_likelihood_ratio,
    pair_accuracy,
    score_pairs,
)
from gdlbook.training import seeded

RATES = (0.003, 0.01)
TRAITS = {
    "Traits, equal": 0.5,
    "Traits, unequal": [0.85] * 3 + [0.1] * 9,
    "Traits, mixed signs": [0.7, -0.7, 0] * 4,
    "Traits, rotated": 0.5,
    "Traits, heritability 0": 0.0,
}
FACES = {
    "Faces": {"heritability": 0.5},
    "Faces, same photo": {"heritability": 0.5, "same_photo": 1},
    "Faces, heritability 0": {"heritability": 0.0},
    "Faces, heritability 0, same photo": {"heritability": 0.0, "same_photo": 1},
}
COMPARISONS = {
    "cosine": lambda features: CosineComparison(),
    "MLP on concatenation": partial(MLPComparison, inputs="concatenation"),
    "MLP on products": partial(MLPComparison, inputs="products"),
    "star": StarComparison,
}
ABLATIONS = {
    **{f"star, pool {pool}": partial(StarComparison, pool=pool) for pool in ("mean", "none")},
    **{f"star, centre {c}": partial(StarComparison, centre=c) for c in (0, 1, "mean", "max")},
}


@lru_cache(maxsize=3)
def draw(dataset, seed):
    if dataset in FACES:
        data = datasets.load("families", pairs=20_000, seed=seed, **FACES[dataset])
    else:
        rho = TRAITS[dataset]
        data = datasets.load("families", pairs=40_000, size=None, heritability=rho, seed=seed)
    if dataset == "Traits, rotated":
        with seeded(seed):
            data.child = data.child @ torch.linalg.qr(torch.randn(12, 12)).Q
    return data.to(default_device())


@cache
def train(dataset, method, seed, lr):
    """The trained model, and its validation and test accuracy."""
    data, comparison = draw(dataset, seed), (COMPARISONS | ABLATIONS)[method]
    with seeded(seed):
        if dataset in FACES:
            model, settings = KinshipNetwork(SmallCNN(16), comparison(16)), {"epochs": 6}
        else:
            model, settings = comparison(12), {"epochs": 8, "batch_size": 256}
        fit = fit_pairs(model.to(default_device()), data, lr=lr, **settings)
    return model, fit.history.best_score, pair_accuracy(fit.prediction, data, "test_mask")


def tuned(dataset, method, seed):
    searched = "Faces" if dataset in FACES else dataset, "star" if method in ABLATIONS else method
    return train(dataset, method, seed, max(RATES, key=lambda lr: train(*searched, 0, lr)[1]))


def learned(dataset, method, seed):
    return tuned(dataset, method, seed)[2]


def optimal(dataset, seed):
    data = draw(dataset, seed)
    rho = FACES[dataset]["heritability"] if dataset in FACES else TRAITS[dataset]
    scores = log_likelihood_ratio(data.parent_traits, data.child_traits, heritability=rho)
    return pair_accuracy(scores, data, "test_mask")


def wall(dataset, seed):
    data = draw(dataset, seed)
    return pair_accuracy(colour_baseline(data, corner=2), data, "test_mask")


def transferred(seed):
    data, (model, _, _) = draw("Faces", seed), tuned("Faces, same photo", "star", seed)
    return pair_accuracy(score_pairs(model, data.parent, data.child), data, "test_mask")


def run(table):
    for dataset in [*TRAITS, *FACES]:
        add = partial(table.add, dataset, seeds=3)
        control = "heritability 0" in dataset or "same photo" in dataset
        methods = ["star"] if control else [*COMPARISONS]
        methods += [*ABLATIONS] if dataset == "Traits, equal" else []
        if not control:
            add("optimal test on true traits", partial(optimal, dataset))
        if dataset in FACES:
            add("wall colour only", partial(wall, dataset))
        for method in methods:
            add(method, partial(learned, dataset, method))
        if dataset == "Faces, same photo":
            add("star, then tested on separate photos", transferred)
