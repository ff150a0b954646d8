"""Graph-BERT: a Transformer on each node's most intimate others (Zhang et al., 2020)."""

from gdlbook.graphbert.context import contexts, intimacy
from gdlbook.graphbert.downstream import cluster, fine_tune, train_graph_bert
from gdlbook.graphbert.hops import hop_distances
from gdlbook.graphbert.model import Encoder, GraphBert, TransformerBlock, infer
from gdlbook.graphbert.pretraining import pretrain, structure_loss
from gdlbook.graphbert.roles import wl_roles
from gdlbook.graphbert.sequences import Batch, Sequences

__all__ = [
    "Batch",
    "Encoder",
    "GraphBert",
    "Sequences",
    "TransformerBlock",
    "cluster",
    "contexts",
    "fine_tune",
    "hop_distances",
    "infer",
    "intimacy",
    "pretrain",
    "structure_loss",
    "train_graph_bert",
    "wl_roles",
]
