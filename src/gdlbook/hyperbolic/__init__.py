"""Geometry, embeddings and neural networks in the Poincaré ball of curvature ``-c``."""

from gdlbook.hyperbolic.attention import HyperbolicAttention, hyperbolic_attention
from gdlbook.hyperbolic.ball import (
    conformal_factor,
    expmap,
    expmap0,
    geodesic,
    logmap,
    logmap0,
    mobius_add,
    mobius_matvec,
    mobius_scalar_mul,
    transport,
    transport0,
)
from gdlbook.hyperbolic.boundary import SaturationWarning, max_distance, project
from gdlbook.hyperbolic.distances import distance, distance0, hyperplane_distance, pairwise_distance
from gdlbook.hyperbolic.embedding import (
    HierarchyEmbedding,
    Reconstruction,
    embed_hierarchy,
    reconstruction,
)
from gdlbook.hyperbolic.hgcn import HGCN, HGCNConv
from gdlbook.hyperbolic.linear import MobiusLinear
from gdlbook.hyperbolic.manifold import Curvature, PoincareBall
from gdlbook.hyperbolic.midpoint import einstein_midpoint
from gdlbook.hyperbolic.product import Factor, ProductEmbedding, distortion, embed_distances
from gdlbook.hyperbolic.recommender import Recommender, fit_recommender
from gdlbook.hyperbolic.recurrent import HyperbolicGRU, HyperbolicRNN
from gdlbook.hyperbolic.sentence_pairs import (
    PairClassifier,
    fit_sentence_pairs,
    sentence_pair_accuracy,
)
from gdlbook.hyperbolic.softmax import HyperbolicSoftmax
from gdlbook.hyperbolic.subtrees import fit_hyperplanes, in_subtrees

__all__ = [
    "Curvature",
    "Factor",
    "HGCN",
    "HGCNConv",
    "HierarchyEmbedding",
    "HyperbolicAttention",
    "HyperbolicGRU",
    "HyperbolicRNN",
    "HyperbolicSoftmax",
    "MobiusLinear",
    "PairClassifier",
    "PoincareBall",
    "ProductEmbedding",
    "Recommender",
    "Reconstruction",
    "SaturationWarning",
    "conformal_factor",
    "distance",
    "distance0",
    "distortion",
    "einstein_midpoint",
    "embed_distances",
    "embed_hierarchy",
    "expmap",
    "expmap0",
    "fit_hyperplanes",
    "fit_recommender",
    "fit_sentence_pairs",
    "geodesic",
    "hyperbolic_attention",
    "hyperplane_distance",
    "in_subtrees",
    "logmap",
    "logmap0",
    "max_distance",
    "mobius_add",
    "mobius_matvec",
    "mobius_scalar_mul",
    "pairwise_distance",
    "project",
    "reconstruction",
    "sentence_pair_accuracy",
    "transport",
    "transport0",
]
