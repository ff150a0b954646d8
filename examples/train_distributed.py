"""Train Graph-BERT and PinSage on a synthetic graph, alone or under torchrun."""

import argparse

from gdlbook import datasets, ranking
from gdlbook import message_passing as mp
from gdlbook.distributed import process_group
from gdlbook.graphbert import Encoder, GraphBert, Sequences, fine_tune, pretrain
from gdlbook.links import split_edges
from gdlbook.nodes import accuracy
from gdlbook.training import process_rank, seeded


def graph_bert(data, device, epochs):
    sequences, encoder = Sequences(data), Encoder(data.num_features).to(device)
    pretrain(encoder, sequences, steps=2 * epochs)
    model = GraphBert(encoder, data.num_classes)
    fit = fine_tune(model, sequences, data, epochs=epochs)
    return accuracy(fit.prediction.cpu(), data, "test_mask")


def pinsage(data, device, epochs):
    split = split_edges(data.clone().to(device))
    sampler = mp.PinSageSampler(data.x.to(device), mp.random_walk_visits(split.graph))
    model, task = mp.PinSage(data.num_features).to(device), mp.related_items(split)

    def hit_rate(part):
        z = model(sampler.batch()).detach()
        return ranking.hit_rate(ranking.rank_held_out(lambda items: z[items] @ z.T, task, part))

    pairs = split.graph.edge_index
    mp.fit_pinsage(model, sampler, pairs, lambda: hit_rate("val"), epochs=epochs, steps=5)
    return hit_rate("test")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--epochs", type=int, default=8)
    options = parser.parse_args()
    # One seed for all processes, so that each builds the same graph, split and walks.
    with process_group() as device, seeded(0):
        data = datasets.block_model(options.nodes, classes=20, homophily=0.95, signal=3)
        classified = graph_bert(data, device, options.epochs)
        found = pinsage(data, device, options.epochs)
        if process_rank() == 0:
            print(f"Graph-BERT: test accuracy {classified:.1f}%")
            print(f"PinSage: test hit rate {found:.1f}%")


if __name__ == "__main__":
    main()
