"""Public splits and five seeds. Validation accuracy chooses the epoch, except in the one row that
says otherwise. GCN has its published settings.

*Authors' settings* are those of the scripts in the authors' repository: the symmetric
normalisation, features as published, the graph residual, k = 7, 5 and 30, and rates 0.01, 0.001
and 0.001 for Cora, CiteSeer and PubMed. We use true two-round roles. Cora gets their 150 epochs;
CiteSeer and PubMed get 300 (evaluated every tenth), not their 2,000 and 1,000.

*Defaults* are those of `train_graph_bert` on all three sets: the paper's normalisation, k = 15,
features rescaled to rows of length 4, rate 0.01 and 100 epochs. They were picked from about forty
trials on the validation nodes, with one to three seeds each; GCN had no such search.
*Smoothed* passes a model's probabilities through the second stage of Correct and Smooth, untuned.

*Pre-training* is 100 batches of 256 nodes on both tasks, far less than the authors' 200 passes
over the graph. With the authors' settings the links have weight 1, and otherwise the default.

*Cora ablations* change one thing in a base model (the paper's normalisation, k = 7, graph residual,
100 epochs, evaluated every fifth). The less regularised GCN has no dropout and, like Graph-BERT,
features that are not scaled to sum to 1.

*Cora clustering* is k-means with seven groups on the base
encoder's output, with no labels, scored on the test nodes by normalised mutual information (NMI).

Graph-BERT's published numbers are those listed for Zhang et al. (2020) on Papers with Code. The
authors' code uses other splits and reports the best test accuracy over all epochs. GCN's are from
Kipf and Welling (2017).
"""

from functools import cache, partial

from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from torch.nn import functional as F

from gdlbook import datasets, default_device
from gdlbook.graphbert import (
    Encoder,
    GraphBert,
    Sequences,
    cluster,
    fine_tune,
    pretrain,
    train_graph_bert,
)
from gdlbook.graphbert.model import EMBEDDINGS
from gdlbook.nodes import accuracy, fit_classifier
from gdlbook.propagation import smooth
from gdlbook.spectral import GCN, train_gcn

SEEDS = 5
NAMES = {"Cora": "cora-planetoid", "CiteSeer": "citeseer", "PubMed": "pubmed"}
PUBLISHED = {"Cora": (81.5, 84.3), "CiteSeer": (70.3, 71.2), "PubMed": (79.0, 79.3)}
SLOW = {"lr": 0.001, "epochs": 300, "evaluate_every": 10}
AUTHORS = {"Cora": (7, {"lr": 0.01, "epochs": 150}), "CiteSeer": (5, SLOW), "PubMed": (30, SLOW)}
ABLATIONS = {
    "base": {},
    "raw residual": {"residual": "raw"},
    "no residual": {"residual": "none"},
    "graph residual alone": {"transformer": False},
    **{f"no {name}": {"without": name} for name in EMBEDDINGS},
    "symmetric intimacy": {"normalization": "symmetric"},
    "k = 15": {"k": 15},
}
PRETRAINING = {
    "untrained encoder": None,
    "attributes": {"tasks": ["attributes"]},
    "both tasks, link weight 1": {"link_weight": 1},
    "both tasks, balanced": {},
}


def scorers(train, data, **options):
    """Functions of the seed that score one trained model, as it is and after smoothing."""
    logits = cache(lambda seed: train(data, **options).prediction)
    return (
        lambda seed: accuracy(logits(seed), data, "test_mask"),
        lambda seed: accuracy(smooth(data, logits(seed).softmax(1)), data, "test_mask"),
    )


def new_encoder(data, **options):
    return Encoder(data.num_features, **options).to(data.x.device)


def as_authors(name, data, *, pretrained=False, peek=False):
    """The test accuracy at the best validation epoch and, with `peek`, the best of all epochs."""
    k, training = AUTHORS[name]
    sequences = Sequences(data, k=k, normalization="symmetric", feature_length=None)
    model, curve = GraphBert(new_encoder(data), data.num_classes), []
    if pretrained:
        pretrain(model.encoder, sequences, link_weight=1)
    test, y = sequences.batch(data.test_mask.nonzero().flatten()), data.y[data.test_mask]

    def record():
        curve.append(100 * float((model(test).argmax(1) == y).double().mean()))

    fine_tune(model, sequences, data, watch=record if peek else None, **training)
    record()
    return curve[-1], max(curve)


def ablate(data, seed, *, residual="graph_raw", without=None, transformer=True, **context):
    sequences = Sequences(data, **context)
    encoder = new_encoder(data, embeddings=[name for name in EMBEDDINGS if name != without])
    model = GraphBert(encoder, data.num_classes, residual=residual)
    if not transformer:
        encoder.requires_grad_(False)
        model.head.requires_grad_(False).weight.zero_()
    fit = fine_tune(model, sequences, data, evaluate_every=5)
    return accuracy(fit.prediction, data, "test_mask")


def bare_gcn(data, seed):
    model = GCN(data.num_features, data.num_classes, dropout=0).to(data.x.device)
    return accuracy(fit_classifier(model, data).prediction, data, "test_mask")


def nmi(groups, data):
    test = data.test_mask.cpu().numpy()
    return normalized_mutual_info_score(data.y.cpu().numpy()[test], groups[test])


def cluster_words(data, seed):
    x = F.normalize(data.x).cpu().numpy()
    return nmi(KMeans(data.num_classes, n_init=10, random_state=seed).fit_predict(x), data)


def cluster_encoded(data, options, seed):
    sequences, encoder = Sequences(data), new_encoder(data)
    if options is not None:
        pretrain(encoder, sequences, **options)
    return nmi(cluster(encoder, sequences, data.num_classes, seed=seed).cpu().numpy(), data)


def classify(table, name, data):
    add, (gcn, bert) = partial(table.add, name, seeds=SEEDS), PUBLISHED[name]
    authors = cache(lambda seed: as_authors(name, data, peek=name == "Cora"))
    plain, smoothed = scorers(train_gcn, data)
    add("GCN", plain, published=gcn)
    add("GCN, smoothed", smoothed)
    add("Graph-BERT, authors' settings", lambda seed: authors(seed)[0], published=bert)
    if name == "Cora":
        add("the same, epoch chosen on test (inflated)", lambda seed: authors(seed)[1])
        add(
            "Graph-BERT, authors' settings, pre-trained",
            lambda seed: as_authors(name, data, pretrained=True)[0],
        )
    plain, smoothed = scorers(train_graph_bert, data)
    add("Graph-BERT, defaults", plain)
    add("Graph-BERT, defaults, pre-trained", scorers(train_graph_bert, data, pretrain_steps=100)[0])
    add("Graph-BERT, defaults, smoothed", smoothed)


def run(table):
    sets = {name: datasets.load(key).to(default_device()) for name, key in NAMES.items()}
    for name, data in sets.items():
        classify(table, name, data)
    cora = sets["Cora"]
    for name, options in ABLATIONS.items():
        table.add("Cora ablations", name, partial(ablate, cora, **options), seeds=SEEDS)
    table.add("Cora ablations", "GCN, less regularised", partial(bare_gcn, cora), seeds=SEEDS)
    add = partial(table.add, "Cora clustering", seeds=SEEDS, metric="NMI", digits=2)
    add("words alone, rows of length 1", partial(cluster_words, cora))
    for name, options in PRETRAINING.items():
        add(name, partial(cluster_encoded, cora, options))
