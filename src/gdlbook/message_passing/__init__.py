"""Networks defined by what neighbours send each other, and ways to sample those neighbours."""

from gdlbook.message_passing.attention import GAT, GATConv, fit_gat
from gdlbook.message_passing.mixhop import MixHop, MixHopConv, fit_mixhop
from gdlbook.message_passing.molecules.circular import circular_fingerprint, circular_identifiers
from gdlbook.message_passing.molecules.fingerprint import FingerprintConv, NeuralFingerprint
from gdlbook.message_passing.molecules.gated import GatedConv, GatedGraphNetwork
from gdlbook.message_passing.sampling.fastgcn import FastGCN, LayerSampler, train_fastgcn
from gdlbook.message_passing.sampling.minibatch import Block, MiniBatch
from gdlbook.message_passing.sampling.pinsage import (
    PinSage,
    PinSageConv,
    PinSageSampler,
    margin_loss,
)
from gdlbook.message_passing.sampling.pinsage_training import (
    fit_pinsage,
    pinsage_loss,
    related_items,
)
from gdlbook.message_passing.sampling.receptive import receptive_field, receptive_subgraph
from gdlbook.message_passing.sampling.walks import Visits, random_walk_visits
from gdlbook.message_passing.text import TextGCN, TextGraph, text_graph, tokenize, train_text_gcn

__all__ = [
    "Block",
    "FastGCN",
    "FingerprintConv",
    "GAT",
    "GATConv",
    "GatedConv",
    "GatedGraphNetwork",
    "LayerSampler",
    "MiniBatch",
    "MixHop",
    "MixHopConv",
    "NeuralFingerprint",
    "PinSage",
    "PinSageConv",
    "PinSageSampler",
    "TextGCN",
    "TextGraph",
    "Visits",
    "circular_fingerprint",
    "circular_identifiers",
    "fit_gat",
    "fit_mixhop",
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
