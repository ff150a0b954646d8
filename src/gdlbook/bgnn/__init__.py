"""Boosted trees and graph networks, apart and together, for graphs whose nodes carry a table."""

from gdlbook.bgnn.methods import BGNNFit, fit_bgnn, fit_gnn, fit_res_gnn, network_features
from gdlbook.bgnn.networks import MeanLayer, TableGNN
from gdlbook.bgnn.trees import Booster, fit_trees

__all__ = [
    "BGNNFit",
    "Booster",
    "MeanLayer",
    "TableGNN",
    "fit_bgnn",
    "fit_gnn",
    "fit_res_gnn",
    "fit_trees",
    "network_features",
]
