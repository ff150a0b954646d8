"""The Graph-BERT encoder, and the classifier with its three residuals."""

from collections.abc import Collection
from typing import Literal

import torch
from torch import Tensor, nn

from gdlbook.graphbert.sequences import Batch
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


class Block(nn.Module):
    r"""A Transformer block: self-attention, then a small network on each token.

    Each head computes :math:`\operatorname{softmax}(Q K^\top / \sqrt{w}) V` for head width
    :math:`w`. ``forward(h, mask)`` maps ``(b, t, width)`` to the same shape, and also returns the
    attention weights, ``(b, heads, t, t)``. No token attends to one whose ``mask`` is false.

    >>> mask = torch.tensor([[True, False]])
    >>> h, attention = Block(4, heads=1)(torch.randn(1, 2, 4), mask)
    >>> attention[0, 0].tolist()
    [[1.0, 0.0], [1.0, 0.0]]
    """

    def __init__(
        self, width: int, *, heads: int = 2, dropout: float = 0.5, attention_dropout: float = 0.3
    ) -> None:
        super().__init__()
        if heads < 1 or width % heads:
            raise ValueError(f"width must be a multiple of heads, got {width} and {heads}")
        self.qkv, self.merge = linear(width, 3 * width), linear(width, width)
        self.mlp = nn.Sequential(linear(width, width), nn.GELU(), linear(width, width))
        self.norm1, self.norm2 = nn.LayerNorm(width, eps=1e-12), nn.LayerNorm(width, eps=1e-12)
        self.heads, self.rate, self.attention_rate = heads, dropout, attention_dropout

    def forward(self, h: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        # Each of the three has shape (sequences, heads, tokens, head width).
        q, k, v = self.qkv(h).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        scores = q @ k.mT / q.shape[-1] ** 0.5
        attention = scores.masked_fill(~mask[:, None, None], -torch.inf).softmax(-1)
        mixed = dropout(attention, self.attention_rate, self.training) @ v
        mixed = self.merge(mixed.transpose(1, 2).flatten(2))
        h = self.norm1(h + dropout(mixed, self.rate, self.training))
        h = self.norm2(h + dropout(self.mlp(h), self.rate, self.training))
        return h, attention


class Encoder(nn.Module):
    """Embed a batch's tokens, pass them through Transformer blocks, and average each sequence.

    ``forward(batch, residual=None)`` returns ``(b, width)``. Row ``i`` of ``residual`` is added to
    every token of sequence ``i`` after each block. Padding is neither attended to nor averaged.

    Parameters
    ----------
    embeddings
        Which of ``"features"``, ``"roles"``, ``"ranks"`` and ``"hops"`` are summed.
    table_rows
        The rows in each learned table. Indices past the end share the last row, so any number
        of roles works: the commonest get a row each, and the rest count as one rare role.
    dropout, attention_dropout
        The rates for tokens and sublayer outputs, and for attention weights.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.graphbert import Sequences
    >>> batch = Sequences(datasets.block_model(50)).batch(torch.arange(5))
    >>> Encoder(16)(batch).shape
    torch.Size([5, 32])
    """

    def __init__(
        self,
        in_channels: int,
        *,
        width: int = 32,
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
        for name, value in ("width", width), ("layers", layers), ("table_rows", table_rows):
            if value < 1:
                raise ValueError(f"{name} must be at least 1, got {value}")
        self.in_channels, self.width, self.rate = in_channels, width, dropout
        self.features = Projection(in_channels, width) if "features" in embeddings else None
        self.tables = nn.ParameterDict(
            {
                name: 0.02 * torch.randn(table_rows, width)
                for name in EMBEDDINGS[1:]
                if name in embeddings
            }
        )
        self.norm = nn.LayerNorm(width, eps=1e-12)
        self.blocks = nn.ModuleList(
            Block(width, heads=heads, dropout=dropout, attention_dropout=attention_dropout)
            for _ in range(layers)
        )

    @property
    def device(self) -> torch.device:
        """Where the weights live."""
        return self.norm.weight.device

    def embed(self, batch: Batch) -> Tensor:
        """Return the normalised sum of each token's embeddings, ``(b, t, width)``."""
        parts = [
            _look_up(table, getattr(batch, name).clamp(max=len(table) - 1))
            for name, table in self.tables.items()
        ]
        if self.features is not None:
            # Project each distinct node once, however many sequences it appears in.
            parts.append(_look_up(self.features(batch.x), batch.slots))
        return self.norm(sum(parts[1:], parts[0]))

    def encode(self, batch: Batch, residual: Tensor | None = None) -> tuple[Tensor, list[Tensor]]:
        """Return what ``forward`` does, and each block's attention, ``(b, heads, t, t)``."""
        h, attention = dropout(self.embed(batch), self.rate, self.training), []
        for block in self.blocks:
            h, weights = block(h, batch.mask)
            h = h if residual is None else h + residual[:, None]
            attention.append(weights)
        real = batch.mask[..., None]
        return (h * real).sum(1) / real.sum(1), attention

    def forward(self, batch: Batch, residual: Tensor | None = None) -> Tensor:
        return self.encode(batch, residual)[0]


class GraphBert(nn.Module):
    r"""The node classifier of Zhang et al. (2020): ``forward(batch)`` returns ``(b, classes)``.

    The logits are :math:`z_i W + b + r'_i`, where the encoder made :math:`z_i` with the residual
    :math:`r_i`. Every parameter takes part in every call, as ``DistributedDataParallel`` needs.

    Parameters
    ----------
    encoder
        New or pre-trained. It becomes part of this model, and training changes it.
    residual
        ``"none"`` sets :math:`r` and :math:`r'` to zero. ``"raw"`` makes them affine maps of the
        node's features. ``"graph_raw"`` multiplies those by GCN's :math:`\hat A`, and so wires a
        graph convolution straight to the logits.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.graphbert import Sequences
    >>> batch = Sequences(datasets.block_model(50)).batch(torch.arange(5))
    >>> GraphBert(Encoder(16), classes=4)(batch).shape
    torch.Size([5, 4])
    """

    def __init__(self, encoder: Encoder, classes: int, *, residual: Residual = "graph_raw") -> None:
        super().__init__()
        if residual not in ("none", "raw", "graph_raw"):
            raise ValueError(f"residual must be 'none', 'raw' or 'graph_raw', got {residual!r}")
        self.encoder, self.kind, self.shortcut = encoder, residual, None
        with encoder.device:
            self.head = linear(encoder.width, classes)
            if residual != "none":
                self.shortcut = Projection(encoder.in_channels, encoder.width + classes)
        self.to(encoder.norm.weight.dtype)

    def residuals(self, batch: Batch) -> tuple[Tensor | None, Tensor | float]:
        """Return the residual for the tokens and the one for the logits."""
        if self.shortcut is None:
            return None, 0.0
        both = self.shortcut(batch.x)
        both = both[batch.centers] if self.kind == "raw" else batch.neighbors @ both
        return both[:, : self.encoder.width], both[:, self.encoder.width :]

    def forward(self, batch: Batch) -> Tensor:
        for_tokens, for_logits = self.residuals(batch)
        return self.head(self.encoder(batch, for_tokens)) + for_logits


def _look_up(table: Tensor, index: Tensor) -> Tensor:
    # On a CPU, the backward pass of index_select is faster than that of F.embedding.
    return table.index_select(0, index.flatten()).unflatten(0, index.shape)
