"""Synthetic graphs of mean degree 14, in float32. The product's peer is PyTorch's own CSR product
with 32-bit indices, its fastest form. With learned weights, both sides also take the gradients
to the weights and the input, and the peer gathers and scatters as PyG does. The operator is GCN's,
from an `edge_index` to a matrix that has multiplied once."""

import warnings

import torch
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic, with_gradients
from gdlbook import Graph

CASES = {
    "3,000 nodes, 16 columns": (3_000, 16, False),
    "20,000 nodes with hubs, 4 columns": (20_000, 4, True),
    "170,000 nodes, 40 columns": (170_000, 40, False),
    "50,000 nodes with hubs, 128 columns": (50_000, 128, True),
}


def torch_csr(matrix):
    matrix = matrix.to(torch.float32)
    with warnings.catch_warnings(action="ignore"):  # torch warns of unchecked CSR
        parts = matrix.csr()
        return torch.sparse_csr_tensor(*parts, matrix.shape)


def pyg_operator(data, *, self_loops):
    """PyG's route from a Data to a normalised CSR matrix."""
    n = data.num_nodes
    with warnings.catch_warnings(action="ignore"):
        arcs, weight = gcn_norm(data.edge_index, num_nodes=n, add_self_loops=self_loops)
        return to_torch_csr_tensor(arcs, weight, n)


def problem(nodes, columns=16, hubs=False):
    return synthetic(nodes, features=columns, hubs=hubs, degree=14)


def race(table, case, data):
    x, ours = data.x, Graph.from_data(data).normalized()
    theirs = torch_csr(ours)
    check = agreement(ours @ x, theirs @ x, tolerance=1e-4)
    peers = {"torch CSR": lambda: theirs @ x}
    table.add("Sparse product", case, lambda: ours @ x, peers, check=check)


def race_operator(table, case, data):
    def ours():
        return Graph.from_data(data).normalized(self_loops=True) @ data.x[:, :1]

    def theirs():
        return pyg_operator(data, self_loops=True) @ data.x[:, :1]

    check = agreement(ours(), theirs(), tolerance=1e-4)
    table.add("GCN operator", case, ours, {"PyG gcn_norm": theirs}, check=check)


def race_gradient(table, case, data):
    matrix = Graph.from_data(data).normalized().to(torch.float32)
    rows, columns, values = matrix.entries()
    values, x = values.clone().requires_grad_(), data.x.clone().requires_grad_()

    def message_per_edge():
        sent = x.index_select(0, columns) * values[:, None]
        return torch.zeros_like(x).index_add_(0, rows, sent)

    ours = with_gradients(lambda: matrix.with_values(values) @ x, [values, x])
    messages = with_gradients(message_per_edge, [values, x])
    check = agreement(ours()[0], messages()[0], tolerance=1e-3)
    torch.testing.assert_close(ours()[1:], messages()[1:], rtol=1e-3, atol=1e-8)
    table.add("Learned edge weights", case, ours, {"a message per edge": messages}, check=check)


def build_and_multiply(nodes):
    data = problem(nodes)
    return lambda: Graph.from_data(data).normalized() @ data.x


def run(table):
    for case, shape in CASES.items():
        race(table, case, problem(*shape))
    race_gradient(table, "3,000 nodes, 8 columns", problem(3_000, 8))
    race_gradient(table, "30,000 nodes with hubs, 64 columns", problem(30_000, 64, True))
    race_operator(table, "3,000 nodes", problem(3_000))
    race_operator(table, "300,000 nodes with hubs", problem(300_000, hubs=True))
    table.growth(
        "Graph, operator and one product", build_and_multiply, 50_000, unit="nodes", complexity="md"
    )
