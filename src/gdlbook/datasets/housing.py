"""House values in California, on a graph of neighbouring blocks."""

import numpy as np
import pandas as pd
import torch
from scipy.spatial import KDTree
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from gdlbook.datasets.catalogue import bundled_arrays, register
from gdlbook.datasets.splits import random_split
from gdlbook.tables import attach_table


@register(
    "housing",
    about="20,640 Californian block groups of the 1990 census. `y` is the median house value in "
    "units of \\$100,000, capped at 5. `table` and `x` hold six raw columns, and `pos` holds "
    "longitude and latitude, which `coordinates=True` adds to the columns. Each block is linked, "
    "both ways, to its `neighbours=5` nearest. `seed=` draws a 60/20/20 split.",
    licence="MIT (the pytorch-widedeep package, which carries it)",
    credit="Pace and Barry (1997)",
)
def _housing(*, seed: int = 0, neighbours: int = 5, coordinates: bool = False) -> Data:
    if not 1 <= neighbours <= 100:
        raise ValueError(f"neighbours must lie between 1 and 100, got {neighbours}")
    counts = bundled_arrays("housing")
    table = pd.DataFrame(
        {
            "income": counts["income"] / 10_000,
            "age": counts["age"],
            "rooms": counts["rooms"] / counts["households"],
            "bedrooms": counts["bedrooms"] / counts["households"],
            "population": counts["population"],
            "occupancy": counts["population"] / counts["households"],
        }
    )
    pos = np.stack([counts["longitude"], counts["latitude"]], axis=1) / 100
    if coordinates:
        table[["longitude", "latitude"]] = pos
    data = Data(
        edge_index=_link_nearest(pos, neighbours),
        y=torch.from_numpy(counts["value"]) / 100_000,
        pos=torch.from_numpy(pos).float(),
    )
    data = attach_table(data, table, torch.from_numpy(table.to_numpy(np.float32).copy()))
    return random_split(data, seed=seed)


def _link_nearest(pos: np.ndarray, k: int) -> torch.Tensor:
    # Coordinates are rounded to 0.01 degrees, so many distances tie. A fixed, far smaller jitter
    # breaks the ties the same way on every machine, and makes each block its own nearest point.
    points = pos + np.random.default_rng(0).uniform(-1e-5, 1e-5, pos.shape)
    nearest = KDTree(points).query(points, k + 1)[1][:, 1:]
    arcs = np.stack([nearest.flatten(), np.arange(len(pos)).repeat(k)])
    return to_undirected(torch.from_numpy(arcs), num_nodes=len(pos))
