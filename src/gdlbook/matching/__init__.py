"""Comparing two graphs: edit distance, soft assignment and learned matching."""

from gdlbook.matching.edit.bipartite import (
    cost_matrix,
    count_features,
    hungarian_bounds,
    local_costs,
)
from gdlbook.matching.edit.exact import (
    assignment_cost,
    best_assignment,
    edit_distance,
    edit_distance_matrix,
)
from gdlbook.matching.edit.gdn import GraphDistanceNetwork
from gdlbook.matching.edit.scores import (
    all_pairs,
    pair_loss,
    pair_rmse,
    similarity_scores,
    triplet_loss,
)
from gdlbook.matching.edit.training import fit_distances, fit_similarity
from gdlbook.matching.nodes.alignment import (
    align_networks,
    edges_preserved,
    fit_aligner,
    noisy_copy,
    with_degree_features,
)
from gdlbook.matching.nodes.consensus import Matcher, SinkhornMatcher, SoftmaxMatcher
from gdlbook.matching.nodes.pairs import Pair, PairBatch, batch_pairs
from gdlbook.matching.nodes.point_clouds import point_cloud_graph, point_cloud_pairs
from gdlbook.matching.nodes.training import fit_matcher, hits_at_1, matching_loss, one_to_one
from gdlbook.matching.transport.assignment import ConvergenceWarning, sinkhorn, sinkhorn_value

__all__ = [
    "ConvergenceWarning",
    "GraphDistanceNetwork",
    "Matcher",
    "Pair",
    "PairBatch",
    "SinkhornMatcher",
    "SoftmaxMatcher",
    "align_networks",
    "all_pairs",
    "assignment_cost",
    "batch_pairs",
    "best_assignment",
    "cost_matrix",
    "count_features",
    "edges_preserved",
    "edit_distance",
    "edit_distance_matrix",
    "fit_aligner",
    "fit_distances",
    "fit_matcher",
    "fit_similarity",
    "hits_at_1",
    "hungarian_bounds",
    "local_costs",
    "matching_loss",
    "noisy_copy",
    "one_to_one",
    "pair_loss",
    "pair_rmse",
    "point_cloud_graph",
    "point_cloud_pairs",
    "similarity_scores",
    "sinkhorn",
    "sinkhorn_value",
    "triplet_loss",
    "with_degree_features",
]
