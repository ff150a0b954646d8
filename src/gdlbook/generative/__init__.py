"""Probability models of graphs: to predict links, to draw new graphs, and to doubt a given one."""

from gdlbook.generative.graph_generation.graph_rnn import (
    GraphRNN,
    bfs_rows,
    fit_graph_rnn,
    rows_to_graph,
)
from gdlbook.generative.graph_generation.statistics import graph_mmd, histograms, random_graphs_like
from gdlbook.generative.link_prediction.growing import NodeSplit, fit_growing, split_nodes
from gdlbook.generative.link_prediction.vgae import (
    VGAE,
    fit_vgae,
    gaussian_kl,
    vgae_embedding,
    vgae_loss,
)
from gdlbook.generative.uncertain_graphs.bayesian import (
    base_gcn,
    bayesian_gcn,
    dropout_average,
    nonparametric_gcn,
)
from gdlbook.generative.uncertain_graphs.blocks import BlockModel, fit_block_model
from gdlbook.generative.uncertain_graphs.calibration import (
    calibration_error,
    reliability,
    temperature_scale,
)
from gdlbook.generative.uncertain_graphs.graph_learning import edge_weights, learn_graph
from gdlbook.generative.uncertain_graphs.rewiring import rewire

__all__ = [
    "VGAE",
    "BlockModel",
    "GraphRNN",
    "NodeSplit",
    "base_gcn",
    "bayesian_gcn",
    "bfs_rows",
    "calibration_error",
    "dropout_average",
    "edge_weights",
    "fit_block_model",
    "fit_graph_rnn",
    "fit_growing",
    "fit_vgae",
    "gaussian_kl",
    "graph_mmd",
    "histograms",
    "learn_graph",
    "nonparametric_gcn",
    "random_graphs_like",
    "reliability",
    "rewire",
    "rows_to_graph",
    "split_nodes",
    "temperature_scale",
    "vgae_embedding",
    "vgae_loss",
]
