"""Text GCN (Yao, Mao and Luo, 2019): one graph of documents and words."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook.graph import Graph
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nn import glorot
from gdlbook.nodes import count_classes
from gdlbook.nodes.labels import class_labels
from gdlbook.sparse import dropout
from gdlbook.spectral.layers import GCNConv
from gdlbook.training import History, descend, fit


class TextGraph(NamedTuple):
    """A graph whose nodes are the documents, in order, and then ``words``."""

    graph: Graph
    words: list[str]


def tokenize(text: str) -> list[str]:
    """Split into runs of letters and digits, in lower case.

    >>> tokenize("A bird's café")
    ['a', 'bird', 's', 'café']
    """
    return re.findall(r"\w+", text.lower())


def text_graph(
    texts: Sequence[str],
    *,
    window: int = 20,
    min_count: int = 2,
    stop_words: Collection[str] = (),
) -> TextGraph:
    r"""Join documents to their words by TF-IDF, and words to each other by positive PMI.

    A word used :math:`c` times in a document, and in :math:`n_w` of all :math:`N` documents, is
    joined to it with weight :math:`c \log(N / n_w)`. Two words are joined with weight
    :math:`\log(p_{ij} / p_i p_j)` where that is positive; the probabilities are shares of all
    runs of ``window`` words. A shorter document is one run, and ``window=1`` joins no words.

    Words in ``stop_words``, or used fewer than ``min_count`` times, are removed first. A document
    with no word left is an isolated node. No label is read. For :math:`t` words of text and a
    window of :math:`w`, it takes :math:`O(t w^2)` time and :math:`O(t w)` memory.

    >>> graph, words = text_graph(["red fox", "red wine", "white wine"], min_count=1)
    >>> graph.num_nodes, words
    (7, ['fox', 'red', 'white', 'wine'])
    """
    if isinstance(texts, str) or isinstance(stop_words, str):
        raise TypeError("texts and stop_words must be collections of strings, not one string")
    if window < 1:
        raise ValueError(f"window must be at least 1, got {window}")
    for i, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"text {i} is {text!r}, not a string; use '' for a missing text")
    documents = [tokenize(text) for text in texts]
    uses = Counter(itertools.chain.from_iterable(documents))
    words = sorted({word for word, count in uses.items() if count >= min_count} - set(stop_words))
    if not words:
        raise ValueError(f"no word outside stop_words is used {min_count} times; lower min_count")
    number = dict.fromkeys(uses, -1) | {word: i for i, word in enumerate(words)}
    tokens = np.fromiter(map(number.get, itertools.chain.from_iterable(documents)), np.int32)
    owner = np.arange(len(texts)).repeat([len(document) for document in documents])
    lengths, tokens = np.bincount(owner[tokens >= 0], minlength=len(texts)), tokens[tokens >= 0]
    starts = lengths.cumsum() - lengths

    counts = _count_runs(tokens, starts, lengths, len(words))
    tf_idf = (counts * np.log(len(texts) / np.bincount(counts.indices))).tocsr()
    runs = np.where(lengths > 0, np.maximum(lengths - window + 1, 1), 0)
    sizes = np.minimum(lengths, window).repeat(runs)
    pmi = _positive_pmi(_count_runs(tokens, _ranges(starts, runs), sizes, len(words)))

    # With every block in CSR form, SciPy joins them without sorting.
    empty = scipy.sparse.csr_array((len(texts), len(texts)))
    a = scipy.sparse.block_array([[empty, tf_idf], [tf_idf.T.tocsr(), pmi]], format="csr")
    a.eliminate_zeros()
    a = a.tocoo()
    arcs = torch.from_numpy(np.stack([a.col, a.row]))
    return TextGraph(Graph(arcs, torch.from_numpy(a.data), num_nodes=a.shape[0]), words)


def _ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Concatenate ``arange(start, start + size)`` for each pair."""
    return (starts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())


def _count_runs(
    tokens: np.ndarray, starts: np.ndarray, sizes: np.ndarray, words: int
) -> scipy.sparse.csr_array:
    """How often each word occurs in each run of ``tokens``."""
    columns, offsets = tokens[_ranges(starts, sizes)], np.append(0, sizes.cumsum())
    counts = scipy.sparse.csr_array((np.ones_like(columns), columns, offsets), (len(sizes), words))
    counts.sum_duplicates()
    return counts


def _positive_pmi(counts: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    present = counts.sign()
    both = (present.T @ present).tocsr()
    each, rows = both.diagonal().astype(float), both.tocoo().row
    ratio = both.data * float(counts.shape[0]) / (each[rows] * each[both.indices])
    both.data = np.log(ratio.clip(min=1)) * (rows != both.indices)
    return both


class TextGCN(nn.Module):
    r"""The two-layer GCN :math:`\hat A \operatorname{ReLU}(\hat A W_0) W_1 + b`, for :math:`X = I`.

    :math:`W_0` is ``table``, with a row for each node, so the model belongs to one graph. With
    :math:`d` hidden units, a pass costs :math:`O((n + m) d)`.

    >>> graph = text_graph(["red fox", "red wine"]).graph
    >>> TextGCN(graph.num_nodes, 2)(graph).shape
    torch.Size([3, 2])
    """

    def __init__(self, num_nodes: int, classes: int, *, hidden: int = 200, dropout: float = 0.5):
        super().__init__()
        self.table = glorot(num_nodes, hidden, fan_in=num_nodes, fan_out=hidden)
        self.second = GCNConv(hidden, classes)
        self.rate = dropout

    def forward(self, graph: Graph) -> Tensor:
        if graph.num_nodes != len(self.table):
            raise ValueError(
                f"the model has a row for each of {len(self.table)} nodes but the graph has "
                f"{graph.num_nodes}; build one graph of all texts, old and new, and train again"
            )
        h = (graph.normalized(self_loops=True) @ self.table).relu()
        return self.second(dropout(h, self.rate, self.training), graph)


def train_text_gcn(
    data: Data,
    graph: Graph,
    *,
    hidden: int = 200,
    dropout: float = 0.5,
    lr: float = 0.02,
    epochs: int = 200,
    patience: int = 20,
) -> tuple[Tensor, History]:
    """Train a :class:`TextGCN`; return the logits of documents and words, and the history.

    ``data`` holds ``y`` and the masks for the documents alone, which are the first nodes of
    ``graph``. The epoch with the best validation accuracy is kept. Test labels are never read.

    >>> graph, words = text_graph(["red fox", "dry wine", "old fox", "old wine"])
    >>> known = torch.tensor([True, True, False, False])
    >>> data = Data(y=torch.tensor([0, 1, 0, 1]), train_mask=known, val_mask=~known, num_nodes=4)
    >>> train_text_gcn(data, graph)[0].shape
    torch.Size([7, 2])
    """
    (train, train_y), (val, val_y) = class_labels(data), class_labels(data, "val_mask")
    if graph.num_nodes <= data.num_nodes:
        raise ValueError(
            f"a graph of {graph.num_nodes} nodes cannot hold {data.num_nodes} documents and "
            f"their words; give text_graph all the texts, labelled or not"
        )
    graph = graph if graph.device == train.device else graph.to(train.device)
    with train.device:
        model = TextGCN(graph.num_nodes, count_classes(data), hidden=hidden, dropout=dropout)
    optimizer = torch.optim.Adam(model.parameters(), lr, fused=True)
    history = fit(
        lambda: descend(optimizer, F.cross_entropy(model(graph)[train], train_y)),
        lambda: accuracy_and_loss(model(graph)[val], val_y),
        model=model,
        epochs=epochs,
        patience=patience,
    )
    with torch.no_grad():
        return model(graph), history
