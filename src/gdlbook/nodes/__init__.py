"""Predicting a class or a value for each node: labels, feature scaling, training and scores."""

from gdlbook.nodes.features import GCNScaler, Scaler, identity_features, normalize_rows
from gdlbook.nodes.labels import count_classes, labelled
from gdlbook.nodes.scores import accuracy, edge_homophily, predict, rmse
from gdlbook.nodes.task import Task
from gdlbook.nodes.training import NodeModel, fit_classifier

__all__ = [
    "GCNScaler",
    "NodeModel",
    "Scaler",
    "Task",
    "accuracy",
    "count_classes",
    "edge_homophily",
    "fit_classifier",
    "identity_features",
    "labelled",
    "normalize_rows",
    "predict",
    "rmse",
]
