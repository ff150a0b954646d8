"""The graph Fourier transform, and the convolutions that come from it."""

from gdlbook.spectral.cayley import CayleyConv, cayley_map, cayley_transform
from gdlbook.spectral.chebyshev import (
    chebyshev_basis,
    chebyshev_coefficients,
    chebyshev_filter,
    scaled_laplacian,
)
from gdlbook.spectral.coarsening import cluster_members, coarsen, match_pairs, max_pool
from gdlbook.spectral.fourier import FourierBasis
from gdlbook.spectral.gcn import GCN, train_gcn
from gdlbook.spectral.layers import ChebConv, GCNConv
from gdlbook.spectral.learned_filters import SpectralConv, spline_basis
from gdlbook.spectral.motifnet import MotifConv
from gdlbook.spectral.motifs import MOTIFS, motif_graphs
from gdlbook.spectral.signals import MeanPoolClassifier, SignalClassifier, fit_signals, pixel_graph
from gdlbook.spectral.wavelets import Wavelets

__all__ = [
    "GCN",
    "MOTIFS",
    "CayleyConv",
    "ChebConv",
    "FourierBasis",
    "GCNConv",
    "MeanPoolClassifier",
    "MotifConv",
    "SignalClassifier",
    "SpectralConv",
    "Wavelets",
    "cayley_map",
    "cayley_transform",
    "chebyshev_basis",
    "chebyshev_coefficients",
    "chebyshev_filter",
    "cluster_members",
    "coarsen",
    "fit_signals",
    "match_pairs",
    "max_pool",
    "motif_graphs",
    "pixel_graph",
    "scaled_laplacian",
    "spline_basis",
    "train_gcn",
]
