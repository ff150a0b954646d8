"""Networks defined by what neighbours send each other, and ways to sample those neighbours."""

from gdlbook.message_passing.attention import GAT, GATConv, fit_gat
from gdlbook.message_passing.circular import circular_fingerprint, circular_identifiers
from gdlbook.message_passing.fastgcn import FastGCN, LayerSampler, train_fastgcn
from gdlbook.message_passing.fingerprint import FingerprintConv, NeuralFingerprint
from gdlbook.message_passing.gated import GatedConv, GatedGraphNetwork
from gdlbook.message_passing.minibatch import Block, MiniBatch, exact_block, receptive_field
from gdlbook.message_passing.mixhop import MixHop, MixHopConv, fit_mixhop
from gdlbook.message_passing.pinsage import PinSage, PinSageConv, PinSageSampler, margin_loss
from gdlbook.message_passing.pinsage_training import fit_pinsage, pinsage_loss, related_items
from gdlbook.message_passing.receptive import ReceptiveSubgraph, receptive_subgraph
from gdlbook.message_passing.text import TextGCN, TextGraph, text_graph, tokenize, train_text_gcn
from gdlbook.message_passing.typed_edges import TypedGraph
from gdlbook.message_passing.walks import Visits, random_walk_visits

__all__ = [
    "GAT",
    "GATConv",
    "fit_gat",
    "MixHop",
    "MixHopConv",
    "fit_mixhop",
    "ReceptiveSubgraph",
    "Block",
    "FastGCN",
    "FingerprintConv",
    "GatedConv",
    "GatedGraphNetwork",
    "LayerSampler",
    "MiniBatch",
    "NeuralFingerprint",
    "PinSage",
    "PinSageConv",
    "PinSageSampler",
    "TextGCN",
    "TextGraph",
    "TypedGraph",
    "Visits",
    "circular_fingerprint",
    "circular_identifiers",
    "exact_block",
    "fit_pinsage",
    "margin_loss",
    "pinsage_loss",
    "random_walk_visits",
    "receptive_field",
    "receptive_subgraph",
    "related_items",
    "text_graph",
    "tokenize",
    "train_fastgcn",
    "train_text_gcn",
]
