"""The Graph-BERT encoder, and the classifier with its three residuals."""

from collections.abc import Collection
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook._checks import check_counts
from gdlbook.graphbert.sequences import Batch, Sequences
from gdlbook.nn import checked_input
from gdlbook.sparse import Features, dropout

Residual = Literal["none", "raw", "graph_raw"]
EMBEDDINGS = ("features", "roles", "ranks", "hops")


def linear(in_channels: int, out_channels: int) -> nn.Linear:
    """A linear layer that starts as BERT's do: weights of deviation 0.02, and no offset."""
    layer = nn.Linear(in_channels, out_channels)
    nn.init.normal_(layer.weight, std=0.02)
    nn.init.zeros_(layer.bias)
    return layer


class Projection(nn.Module):
    """The affine map of node features, which may be sparse."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.02 * torch.randn(in_channels, out_channels))
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Features) -> Tensor:
        return checked_input(x, len(self.weight)) @ self.weight + self.bias


class TransformerBlock(nn.Module):
    r"""A Transformer block: self-attention, then a small network on each token.

    Each head computes :math:`\operatorname{softmax}(Q K^\top / \sqrt{w}) V` for head width
    :math:`w`.

    Parameters
    ----------
    hidden
        The width of each token, in and out. It must be a multiple of ``heads``.
    heads
        The number of attention heads, which share the width equally.
    dropout
        The dropout probability for the outputs of the attention and of the small network.
    attention_dropout
        The dropout probability for the attention weights.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.graphbert import TransformerBlock
    >>> mask = torch.tensor([[True, False]])
    >>> h, attention = TransformerBlock(4, heads=1)(torch.randn(1, 2, 4), mask)
    >>> attention[0, 0].tolist()
    [[1.0, 0.0], [1.0, 0.0]]
    """

    def __init__(
        self, hidden: int, *, heads: int = 2, dropout: float = 0.5, attention_dropout: float = 0.3
    ) -> None:
        super().__init__()
        if heads < 1 or hidden % heads:
            raise ValueError(f"hidden must be a multiple of heads, got {hidden} and {heads}")
        self.qkv, self.merge = linear(hidden, 3 * hidden), linear(hidden, hidden)
        self.mlp = nn.Sequential(linear(hidden, hidden), nn.GELU(), linear(hidden, hidden))
        self.norm1, self.norm2 = nn.LayerNorm(hidden, eps=1e-12), nn.LayerNorm(hidden, eps=1e-12)
        self.heads, self.dropout, self.attention_dropout = heads, dropout, attention_dropout

    def forward(self, h: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the new tokens, shaped like ``h``, and the attention weights.

        Parameters
        ----------
        h
            The tokens, of shape ``(sequences, tokens, hidden)``. The attention weights have shape
            ``(sequences, heads, tokens, tokens)``.
        mask
            Boolean, of shape ``(sequences, tokens)``. No token attends to one for which it is
            false.
        """
        # Each of the three has shape (sequences, heads, tokens, head width).
        q, k, v = self.qkv(h).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        scores = q @ k.mT / q.shape[-1] ** 0.5
        attention = scores.masked_fill(~mask[:, None, None], -torch.inf).softmax(-1)
        mixed = dropout(attention, self.attention_dropout, self.training) @ v
        mixed = self.merge(mixed.transpose(1, 2).flatten(2))
        h = self.norm1(h + dropout(mixed, self.dropout, self.training))
        h = self.norm2(h + dropout(self.mlp(h), self.dropout, self.training))
        return h, attention


class Encoder(nn.Module):
    """Embed a batch's tokens, pass them through Transformer blocks, and average each sequence.

    Padding is neither attended to nor averaged.

    Parameters
    ----------
    hidden
        The width of each token, and of a node's representation. It must be a multiple of ``heads``.
    layers
        The number of Transformer blocks.
    heads
        The number of attention heads in each block.
    embeddings
        Which of ``"features"``, ``"roles"``, ``"ranks"`` and ``"hops"`` are summed.
    table_rows
        The rows in each learned table. Indices past the end share the last row, so any number of
        roles works: the commonest get a row each, and the rest count as one rare role.
    dropout
        The dropout probability for the embedded tokens and for each sublayer's output.
    attention_dropout
        The dropout probability for the attention weights.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.graphbert import Encoder, Sequences
    >>> path = Data(torch.randn(3, 16), torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]))
    >>> sequences, encoder = Sequences(path), Encoder(16).eval()
    >>> alone, among_others = (encoder(sequences.batch(torch.arange(b))) for b in (1, 3))
    >>> torch.allclose(alone[0], among_others[0], atol=1e-5)  # each sequence stands by itself
    True
    """

    def __init__(
        self,
        in_channels: int,
        *,
        hidden: int = 32,
        layers: int = 2,
        heads: int = 2,
        embeddings: Collection[str] = EMBEDDINGS,
        table_rows: int = 100,
        dropout: float = 0.5,
        attention_dropout: float = 0.3,
    ) -> None:
        super().__init__()
        if not embeddings or not set(embeddings) <= set(EMBEDDINGS):
            raise ValueError(f"embeddings must list some of {EMBEDDINGS}, got {embeddings!r}")
        check_counts(1, hidden=hidden, layers=layers, table_rows=table_rows)
        self.in_channels, self.hidden, self.dropout = in_channels, hidden, dropout
        self.features = Projection(in_channels, hidden) if "features" in embeddings else None
        self.tables = nn.ParameterDict(
            {
                name: 0.02 * torch.randn(table_rows, hidden)
                for name in EMBEDDINGS[1:]
                if name in embeddings
            }
        )
        self.norm = nn.LayerNorm(hidden, eps=1e-12)
        self.blocks = nn.ModuleList(
            TransformerBlock(
                hidden, heads=heads, dropout=dropout, attention_dropout=attention_dropout
            )
            for _ in range(layers)
        )

    @property
    def device(self) -> torch.device:
        """Where the weights live."""
        return self.norm.weight.device

    def embed(self, batch: Batch) -> Tensor:
        """Return the normalised sum of each token's embeddings, ``(sequences, tokens, hidden)``.

        Parameters
        ----------
        batch
            The sequences to embed, from :meth:`Sequences.batch`.
        """
        parts = [
            F.embedding(getattr(batch, name).clamp(max=len(table) - 1), table)
            for name, table in self.tables.items()
        ]
        if self.features is not None:
            # Project each distinct node once, however many sequences it appears in.
            parts.append(F.embedding(batch.slots, self.features(batch.x)))
        return self.norm(sum(parts[1:], parts[0]))

    def encode(self, batch: Batch, residual: Tensor | None = None) -> tuple[Tensor, list[Tensor]]:
        """Return what ``forward`` does, and a list of each block's attention weights.

        The weights have shape ``(sequences, heads, tokens, tokens)``.

        Parameters
        ----------
        batch
            The sequences to encode, from :meth:`Sequences.batch`.
        residual
            Of shape ``(sequences, hidden)``: row ``i`` is added to every token of sequence ``i``
            after each block. ``None`` adds nothing.
        """
        h, attention = dropout(self.embed(batch), self.dropout, self.training), []
        for block in self.blocks:
            h, weights = block(h, batch.mask)
            h = h if residual is None else h + residual[:, None]
            attention.append(weights)
        real = batch.mask[..., None]
        return (h * real).sum(1) / real.sum(1), attention

    def forward(self, batch: Batch, residual: Tensor | None = None) -> Tensor:
        """Return each sequence's representation, of shape ``(sequences, hidden)``.

        Parameters
        ----------
        batch
            The sequences to encode, from :meth:`Sequences.batch`.
        residual
            Of shape ``(sequences, hidden)``: row ``i`` is added to every token of sequence ``i``
            after each block. ``None`` adds nothing.
        """
        return self.encode(batch, residual)[0]


class GraphBert(nn.Module):
    r"""The node classifier of Zhang et al. (2020).

    The logits are :math:`z_i W + b + r'_i`, where the encoder made :math:`z_i` with the residual
    :math:`r_i`. Every parameter takes part in every call, as ``DistributedDataParallel`` needs.

    Parameters
    ----------
    encoder
        New or pre-trained. It becomes part of this model, and training changes it.
    classes
        The number of classes, and so of logits.
    residual
        ``"none"`` sets :math:`r` and :math:`r'` to zero. ``"raw"`` makes them affine maps of the
        node's features. ``"graph_raw"`` multiplies those by GCN's :math:`\hat A`, and so wires a
        graph convolution straight to the logits.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from torch_geometric.data import Data
    >>> from gdlbook.graphbert import Encoder, GraphBert, Sequences
    >>> path = Data(torch.randn(3, 16), torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]))
    >>> batch = Sequences(path).batch(torch.arange(3))
    >>> model = GraphBert(Encoder(16), classes=4).eval()
    >>> _ = nn.init.zeros_(model.head.weight)  # which leaves only the graph convolution
    >>> torch.allclose(model(batch), batch.neighbours @ model.shortcut(batch.x)[:, -4:], atol=1e-6)
    True
    """

    def __init__(self, encoder: Encoder, classes: int, *, residual: Residual = "graph_raw") -> None:
        super().__init__()
        if residual not in ("none", "raw", "graph_raw"):
            raise ValueError(f"residual must be 'none', 'raw' or 'graph_raw', got {residual!r}")
        self.encoder, self.kind, self.shortcut = encoder, residual, None
        with encoder.device:
            self.head = linear(encoder.hidden, classes)
            if residual != "none":
                self.shortcut = Projection(encoder.in_channels, encoder.hidden + classes)
        self.to(encoder.norm.weight.dtype)

    def residuals(self, batch: Batch) -> tuple[Tensor | None, Tensor | float]:
        """Return the residual for the tokens and the one for the logits.

        Their shapes are ``(sequences, hidden)`` and ``(sequences, classes)``. With
        ``residual="none"`` they are ``None`` and 0.

        Parameters
        ----------
        batch
            The sequences of the nodes to classify, from :meth:`Sequences.batch`.
        """
        if self.shortcut is None:
            return None, 0.0
        both = self.shortcut(batch.x)
        both = both[batch.centres] if self.kind == "raw" else batch.neighbours @ both
        return both[:, : self.encoder.hidden], both[:, self.encoder.hidden :]

    def forward(self, batch: Batch) -> Tensor:
        """Return logits, of shape ``(sequences, classes)``.

        Parameters
        ----------
        batch
            The sequences of the nodes to classify, from :meth:`Sequences.batch`.
        """
        for_tokens, for_logits = self.residuals(batch)
        return self.head(self.encoder(batch, for_tokens)) + for_logits


def infer(
    model: nn.Module, sequences: Sequences, nodes: Tensor | None = None, *, batch_size: int = 1024
) -> Tensor:
    """Run ``model`` in batches, with no dropout and no gradients; return a row for each node.

    Parameters
    ----------
    model
        An :class:`Encoder`, which gives representations, or a :class:`GraphBert`, which gives
        logits.
    sequences
        The sequences of all the graph's nodes.
    nodes
        The numbers of the nodes to run on, of shape ``(count,)``. ``None`` takes all, in order.
    batch_size
        The number of nodes to run at a time. A smaller one needs less memory.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import datasets
    >>> from gdlbook.graphbert import Encoder, Sequences, infer
    >>> encoder, sequences = Encoder(16), Sequences(datasets.block_model(50))
    >>> z = infer(encoder, sequences)
    >>> torch.allclose(infer(encoder, sequences, batch_size=7), z, atol=1e-5)
    True
    """
    check_counts(1, batch_size=batch_size)
    if nodes is None:
        nodes = torch.arange(len(sequences), device=sequences.tokens.device)
    device, was_training = next(model.parameters()).device, model.training
    model.eval()
    try:
        with torch.no_grad():
            parts = nodes.split(batch_size)
            return torch.cat([model(sequences.batch(part, device=device)) for part in parts])
    finally:
        model.train(was_training)
