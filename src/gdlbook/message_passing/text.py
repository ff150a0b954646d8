"""Text GCN (Yao, Mao and Luo, 2019): one graph of documents and words."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse
import torch
from sklearn.feature_extraction.text import CountVectorizer
from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook._checks import check_counts
from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.nn import checked_input, glorot_
from gdlbook.nodes import Task
from gdlbook.sparse import Features, dropout
from gdlbook.spectral.layers import GCNConv
from gdlbook.training import Fit, descend, fit, make_optimizer


class TextGraph(NamedTuple):
    """A graph whose nodes are the documents, in order, and then ``words``.

    Attributes
    ----------
    graph
        The weighted, undirected graph of documents and words.
    words
        The words that were kept, sorted. Word ``i`` is node ``documents + i``.
    """

    graph: Graph
    words: list[str]


def tokenize(text: str) -> list[str]:
    """Split into runs of letters, digits and underscores, in lower case.

    Parameters
    ----------
    text
        One document.

    Examples
    --------
    >>> from gdlbook.message_passing import tokenize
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
    :math:`\log(p_{ij} / p_i p_j)` where that is positive; the probabilities are shares of all runs
    of ``window`` words.

    Stop words and rare words are removed first. A document with no word left is an isolated node.
    No label is read. For :math:`t` words of text and a window of :math:`w`, it takes
    :math:`O(t w^2)` time and :math:`O(t w)` memory.

    Parameters
    ----------
    texts
        One string for each document, labelled or not. Each is split by :func:`tokenize`.
    window
        The number of consecutive words in a run. A shorter document is one run, and 1 joins no
        words.
    min_count
        A word is kept only if it is used at least this often in all the texts together.
    stop_words
        Words to remove, in lower case.

    Examples
    --------
    >>> from gdlbook.message_passing import text_graph
    >>> graph, words = text_graph(["red fox", "red wine", "white wine"], min_count=1)
    >>> graph.num_nodes, words
    (7, ['fox', 'red', 'white', 'wine'])
    """
    if isinstance(texts, str) or isinstance(stop_words, str):
        raise TypeError("texts and stop_words must be collections of strings, not one string")
    check_counts(1, window=window)
    for i, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"text {i} is {text!r}, not a string; use '' for a missing text")
    documents = [tokenize(text) for text in texts]
    uses = Counter(itertools.chain.from_iterable(documents))
    kept = {word for word, count in uses.items() if count >= min_count} - set(stop_words)
    if not kept:
        raise ValueError(f"no word outside stop_words is used {min_count} times; lower min_count")
    words = sorted(kept)
    documents = [[word for word in document if word in kept] for document in documents]
    runs = (d[i : i + window] for d in documents if d for i in range(max(len(d) - window, 0) + 1))

    counter = CountVectorizer(analyzer=list, vocabulary=words)
    counts = scipy.sparse.csr_array(counter.transform(documents))
    tf_idf = counts * np.log(len(texts) / counts.sign().sum(0))
    pmi = _positive_pmi(scipy.sparse.csr_array(counter.transform(runs)).sign())

    a = scipy.sparse.block_array([[None, tf_idf], [tf_idf.T, pmi]], format="coo")
    a.eliminate_zeros()
    arcs = torch.from_numpy(np.stack([a.col, a.row]))
    return TextGraph(Graph(arcs, torch.from_numpy(a.data), num_nodes=a.shape[0]), words)


def _positive_pmi(present: scipy.sparse.csr_array) -> scipy.sparse.coo_array:
    """The positive PMI of distinct words, from a 0 or 1 for each run and word."""
    both = (present.T @ present).tocoo()
    each = both.diagonal().astype(float)
    ratio = both.data * float(present.shape[0]) / (each[both.row] * each[both.col])
    both.data = np.where(both.row == both.col, 0, np.log(ratio.clip(min=1)))
    return both


class TextGCN(nn.Module):
    r"""The GCN :math:`\hat A \operatorname{ReLU}(\hat A X W_0) W_1 + b`, for :math:`X = I`.

    :math:`W_0` is ``table``, with a row for each node, so the model belongs to one graph. With
    :math:`d` hidden units, a pass costs :math:`O((n + m) d)`.

    Parameters
    ----------
    num_nodes
        The number of documents and words in that graph.
    classes
        The number of classes, each of which gets a logit.
    dropout
        The dropout probability of the hidden layer.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.message_passing import TextGCN, text_graph
    >>> graph = text_graph(["red fox", "red wine", "white wine"]).graph
    >>> model = TextGCN(graph.num_nodes, 2).eval()
    >>> torch.allclose(model(None, graph), model(torch.eye(graph.num_nodes), graph))
    True
    """

    def __init__(self, num_nodes: int, classes: int, *, hidden: int = 200, dropout: float = 0.5):
        super().__init__()
        self.table = nn.Parameter(torch.empty(num_nodes, hidden))
        self.second = GCNConv(hidden, classes)
        self.dropout = dropout
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot_(self.table, fan_in=self.table.shape[0], fan_out=self.table.shape[1])
        self.second.reset_parameters()

    def forward(
        self, x: Features | None, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return the logits, of shape ``(nodes, classes)``.

        Parameters
        ----------
        x
            ``None`` for :math:`I`, which is then never formed. Otherwise a dense or sparse matrix
            of shape ``(nodes, num_nodes)``, which multiplies ``table``.
        edge_index
            An undirected graph: a tensor of shape ``(2, arcs)`` that lists each edge both ways, a
            :class:`~gdlbook.graph.Graph` or a PyG ``Data``.
        """
        n = len(self.table)
        if x is None and (found := getattr(edge_index, "num_nodes", n)) != n:
            raise ValueError(
                f"the model has a row for each of {n} nodes but the graph has {found}; "
                f"build one graph of all texts, old and new, and train again"
            )
        h = self.table if x is None else checked_input(x, n) @ self.table
        graph = as_graph(edge_index, len(h), edge_weight)
        h = (graph.normalized(self_loops=True) @ h).relu()
        return self.second(dropout(h, self.dropout, self.training), graph)


def train_text_gcn(
    data: Data,
    graph: GraphLike,
    *,
    hidden: int = 200,
    dropout: float = 0.5,
    lr: float = 0.02,
    weight_decay: float = 0.0,
    epochs: int = 200,
    patience: int = 20,
) -> Fit:
    """Train a :class:`TextGCN`. The prediction is the logits of the documents, then of the words.

    The epoch with the best validation accuracy is kept. Test labels are never read.

    Parameters
    ----------
    data
        Class numbers ``y``, ``train_mask``, ``val_mask`` and ``num_nodes``, for the documents
        alone.
    graph
        The graph from :func:`text_graph`, whose first nodes are those documents.
    dropout
        The dropout probability of the hidden layer.
    patience
        Stop after this many epochs without a better one.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.message_passing import text_graph, train_text_gcn
    >>> graph, words = text_graph(["red fox", "dry wine", "old fox", "old wine"])
    >>> known = torch.tensor([True, True, False, False])
    >>> data = Data(y=torch.tensor([0, 1, 0, 1]), train_mask=known, val_mask=~known, num_nodes=4)
    >>> fit = train_text_gcn(data, graph)
    >>> fit.model(None, graph).argmax(1)[:4]
    tensor([0, 1, 0, 1])
    """
    task, graph = Task(data, classes_only=True), as_graph(graph)
    if graph.num_nodes <= data.num_nodes:
        raise ValueError(
            f"a graph of {graph.num_nodes} nodes cannot hold {data.num_nodes} documents and "
            f"their words; give text_graph all the texts, labelled or not"
        )
    graph = graph if graph.device == task.device else graph.to(task.device)
    with task.device:
        model = TextGCN(graph.num_nodes, task.outputs, hidden=hidden, dropout=dropout)
    optimizer = make_optimizer(model.parameters(), lr=lr, weight_decay=weight_decay)
    history = fit(
        lambda: descend(optimizer, task.train_loss(model(None, graph))),
        lambda: task.val_score(model(None, graph)),
        model=model,
        epochs=epochs,
        patience=patience,
    )
    with torch.no_grad():
        return Fit(model(None, graph), history, model)
