"""Two star layers, forward and backward, in float32 with the same weights. The peer is a PyG
`MessagePassing` layer over the edge list of a batch of stars, which is built outside the timing.
It computes messages once per node and updates centres and peripheral nodes separately. It is timed
as the equations are written, and again with our trick of splitting the weights instead of
concatenating. Full size is 512 peripheral nodes and widths 512 and 4.
"""

import torch
from torch_geometric.nn import MessagePassing

from benchmarks.speed_table import agreement
from benchmarks.workloads import with_gradients
from gdlbook import default_device
from gdlbook.kinship import StarComparison
from gdlbook.training import seeded


class EdgeListLayer(MessagePassing):
    """A StarLayer's weights, applied along explicit edges."""

    def __init__(self, layer, *, split):
        super().__init__(aggr=layer.pool)
        self.layer, self.split = layer, split

    def forward(self, nodes, centres, inward):
        w = self.layer
        m, m_centres = (nodes @ w.w_mess).relu(), (centres @ w.w_mess).relu()
        pooled = self.propagate(inward, x=(m, m_centres))
        # A peripheral node has one neighbour, so its edge needs a gather and no aggregation.
        if self.split:
            top, bottom = w.w_peri.chunk(2)
            nodes = m @ top + (m_centres @ bottom).index_select(0, inward[1])
        else:
            nodes = torch.cat([m, m_centres.index_select(0, inward[1])], dim=1) @ w.w_peri
        return nodes.relu(), (torch.cat([m_centres, pooled], dim=1) @ w.w_cen).relu()


def edge_list_version(model, pairs, *, split=False):
    """A function like model.states, for batches of that many pairs."""
    layers = [EdgeListLayer(layer, split=split) for layer in model.layers]
    source = torch.arange(pairs * model.features, device=model.layers[0].w_mess.device)
    inward = torch.stack([source, source // model.features])

    def states(f, g):
        nodes = torch.stack([f.flatten(), g.flatten()], dim=1)
        centres = f.new_full((pairs, 2), model.centre)
        for layer in layers:
            nodes, centres = layer(nodes, centres, inward)
        return nodes.unflatten(0, f.shape), centres[:, None]

    return states


def step(states, model, f, g):
    """A job that gives the states and their gradients."""
    return with_gradients(lambda: torch.cat(states(f, g), 1), [f, g, *model.layers.parameters()])


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


def problem(features, widths, pairs):
    with seeded(0):
        model = StarComparison(features, widths=widths).to(default_device())
        f, g = torch.randn(2, pairs, features).to(default_device())
    return model, f.requires_grad_(), g.requires_grad_()


def full_width(features):
    model, f, g = problem(features, (512, 4), 16)
    return step(model.states, model, f, g)


def run(table):
    for case, features, widths, pairs in [
        ("12 nodes, widths 32 and 8, 256 pairs", 12, (32, 8), 256),
        ("128 nodes, widths 64 and 8, 64 pairs", 128, (64, 8), 64),
        ("full size, 16 pairs", 512, (512, 4), 16),
    ]:
        model, f, g = problem(features, widths, pairs)
        versions = {
            "PyG edge list": edge_list_version(model, pairs),
            "PyG edge list, split weights": edge_list_version(model, pairs, split=True),
        }
        ours = step(model.states, model, f, g)
        peers = {n: step(v, model, f, g) for n, v in versions.items()}
        theirs = torch.stack([flat(peer()) for peer in peers.values()])
        check = agreement(flat(ours()), theirs, tolerance=1e-3)
        table.add("Kinship star", case, ours, peers, check=f"states and gradients {check}")
    table.growth("Kinship star", full_width, 200, unit="nodes", complexity="n")
