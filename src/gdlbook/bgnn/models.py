"""The models that the trainers return. They take features as the user has them."""

import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook.bgnn.trees import Booster
from gdlbook.graph import GraphLike, as_graph
from gdlbook.nodes import NodeModel, Task
from gdlbook.tables import TableEncoder, node_table
from gdlbook.tables.encoder import Scaling
from gdlbook.tables.rows import current_table

type Table = pd.DataFrame | Tensor


class _TableReader(nn.Module):
    """A module that takes features in the form that it was fitted on: a table, or else ``x``."""

    def __init__(self, data: Data) -> None:
        super().__init__()
        self.needs_table = current_table(data) is not None
        self.columns = node_table(data).shape[1]

    def as_table(self, x: Table) -> pd.DataFrame:
        if isinstance(x, pd.DataFrame):
            return x
        if self.needs_table:  # data.x is then an encoding, which would be misread as raw columns
            raise ValueError("this model was fitted on data.table, so pass a DataFrame like it")
        if x.shape[1:] != (self.columns,):
            raise ValueError(f"expected x of shape (nodes, {self.columns}), got {tuple(x.shape)}")
        return node_table(Data(x=x))


class TableScaler(_TableReader):
    """Encode a table by the rules of its training rows: centred there, with a spread near 1."""

    centre: Tensor

    def __init__(self, data: Data, task: Task, scaling: Scaling = "rank") -> None:
        super().__init__(data)
        table = node_table(data)
        self.encoder = TableEncoder(table, task.train, scaling=scaling)
        self.factor = 1 if scaling == "standard" else 3  # values even in [0, 1] deviate by 0.29
        training = self.encoder(table.iloc[task.train.numpy(force=True)], dtype=task.dtype)
        self.register_buffer("centre", training.to(task.device).mean(0))

    def forward(self, x: Table) -> Tensor:
        encoded = self.encoder(self.as_table(x), dtype=self.centre.dtype)
        return self.factor * (encoded.to(self.centre.device) - self.centre)


class TreeModel(_TableReader):
    """A ``booster`` that answers in probabilities, or in the units of ``y``. It ignores edges."""

    like: Tensor

    def __init__(self, data: Data, task: Task, booster: Booster) -> None:
        super().__init__(data)
        self.booster = booster
        self.decode = task.decode if task.regression else nn.Identity()
        self.register_buffer("like", torch.empty(0, dtype=task.dtype, device=task.device))

    def forward(
        self, x: Table, edge_index: GraphLike | None = None, edge_weight: Tensor | None = None
    ) -> Tensor:
        return self.decode(self.booster.predict(self.as_table(x)).to(self.like))


class NetworkModel(NodeModel):
    """A ``network`` that reads the encoded table and, given a ``booster``, the trees' output.

    Training may move that output on some nodes: to the trees of another fold, or by gradient steps.
    The ``displacement`` belongs to those very nodes, so ``new_nodes=True`` leaves it out.
    """

    scale: TableScaler
    displacement: Tensor | None

    def __init__(
        self,
        network: nn.Module,
        scale: TableScaler,
        decode: nn.Module,
        *,
        booster: Booster | None = None,
        displacement: Tensor | None = None,
        append: bool = True,
    ) -> None:
        super().__init__(network, scale=scale, decode=decode)
        self.booster, self.append = booster, append
        self.register_buffer("displacement", displacement)

    def forward(  # type: ignore[override]
        self,
        x: Table,
        edge_index: GraphLike,
        edge_weight: Tensor | None = None,
        *,
        new_nodes: bool = False,
    ) -> Tensor:
        table = self.scale.as_table(x)
        h = self.scale(table)
        if self.booster is not None:
            u = self.booster.predict(table).to(h)
            if self.displacement is not None and not new_nodes:
                if len(u) != len(self.displacement):
                    raise ValueError(
                        f"this model holds an input for each of its own {len(self.displacement):,} "
                        f"nodes, but got {len(u):,}; on another graph, pass new_nodes=True"
                    )
                u = u + self.displacement
            h = torch.cat([h, u], 1) if self.append else u
        return self.decode(self.network(h, as_graph(edge_index, len(h), edge_weight)))
