"""Decide whether two faces are kin, by message passing on a star of feature dimensions."""

from gdlbook.kinship.baselines import (
    CosineComparison,
    MLPComparison,
    colour_baseline,
    log_likelihood_ratio,
)
from gdlbook.kinship.encoders import ResNet18, SmallCNN, pretrained_resnet18
from gdlbook.kinship.kinfacew import RELATIONS, load_kinfacew
from gdlbook.kinship.pairs import KinshipNetwork, fit_pairs, pair_accuracy, score_pairs
from gdlbook.kinship.protocol import evaluate_kinfacew, full_size_network, split_by_fold
from gdlbook.kinship.star import StarComparison, StarLayer
from gdlbook.kinship.wedges import wedge_product

__all__ = [
    "RELATIONS",
    "CosineComparison",
    "KinshipNetwork",
    "MLPComparison",
    "ResNet18",
    "SmallCNN",
    "StarComparison",
    "StarLayer",
    "colour_baseline",
    "evaluate_kinfacew",
    "fit_pairs",
    "full_size_network",
    "load_kinfacew",
    "log_likelihood_ratio",
    "pair_accuracy",
    "pretrained_resnet18",
    "score_pairs",
    "split_by_fold",
    "wedge_product",
]
