"""Boosted trees and graph networks, apart and together, for graphs whose nodes carry a table."""

from gdlbook.bgnn.methods import (
    BGNNFit,
    fit_bgnn,
    fit_gnn,
    fit_res_gnn,
    fit_trees,
    network_features,
)
from gdlbook.bgnn.networks import TableGNN
from gdlbook.bgnn.trees import Booster

__all__ = [
    "BGNNFit",
    "Booster",
    "TableGNN",
    "fit_bgnn",
    "fit_gnn",
    "fit_res_gnn",
    "fit_trees",
    "network_features",
]
