"""Training runs that test_distributed.py makes alone, and in each of two processes."""

import sys
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed as dist
from torch.optim.optimizer import register_optimizer_step_pre_hook

from gdlbook import Graph, datasets
from gdlbook import message_passing as mp
from gdlbook.distributed import replicated
from gdlbook.graphbert import Encoder, GraphBert, Sequences, fine_tune, pretrain
from gdlbook.training import descend, fit, process_rank, seeded
from gdlbook.training.progress import ProgressBar


def recorded(make, train):
    """Every step's gradient, the history and the final weights. Each process seeds differently."""
    gradients = []

    def record(optimizer, *_):
        parameters = optimizer.param_groups[0]["params"]
        gradients.append(torch.cat([p.grad.flatten() for p in parameters]))

    with seeded(process_rank()), register_optimizer_step_pre_hook(record):
        model = make().double()
        history, next_draw = train(model).history, torch.rand(1)
    return {
        "gradients": torch.stack(gradients),
        "history": torch.tensor([history.epochs, history.losses, history.scores]),
        "weights": model.state_dict(),
        "next draw": next_draw,
    }


def training_runs():
    data = datasets.block_model(60)  # 36 training nodes
    data.x = data.x.double()
    with seeded(0):
        sampler = mp.PinSageSampler(data.x, mp.random_walk_visits(Graph.from_data(data)))
    sequences = Sequences(data, k=3)

    def encoder(rate=0):
        return Encoder(16, hidden=8, dropout=rate, attention_dropout=rate)

    def tune(model):  # five batches of 7, and one of a single node
        # The keys' bias has no gradient, and Adam's weight decay would magnify its rounding.
        return fine_tune(model, sequences, data, epochs=2, batch_size=7, weight_decay=0)

    def pinsage(size):
        options = {"epochs": 2, "steps": 2, "batch_size": size, "negatives": 8}
        return recorded(
            lambda: mp.PinSage(16, 8, hidden=8, dropout=0),
            lambda model: mp.fit_pinsage(model, sampler, data.edge_index, lambda: 0, **options),
        )

    def pretraining(size):
        return recorded(
            encoder, lambda model: pretrain(model, sequences, steps=12, batch_size=size)
        )

    return {
        "fine-tuning": recorded(lambda: GraphBert(encoder(), 4), tune),
        "fine-tuning with dropout": recorded(lambda: GraphBert(encoder(0.5), 4), tune),
        "pre-training, uneven": pretraining(14),
        "pre-training, one or two nodes": pretraining(2),
        "PinSage, uneven": pinsage(5),
        "PinSage, one pair": pinsage(1),
    }


def disagreeing_scores(rank):
    """Alone, the first process would stop at epoch 2, and the second never."""
    model, scores = torch.nn.Linear(1, 1), iter([[5, 4, 3, 0, 0], [1, 3, 6, 7, 8]][rank])
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with replicated(model) as replica:
        history = fit(
            lambda: descend(optimizer, replica.model(torch.ones(1)).sum()),
            lambda: next(scores),
            model=replica.model,
            epochs=5,
            patience=1,
        )
        return {"scores": history.scores, "best": history.best_epoch, "own draw": torch.rand(1)}


if __name__ == "__main__":
    folder, rank = Path(sys.argv[1]), int(sys.argv[2])
    meeting = {"init_method": (folder / "meeting").as_uri(), "timeout": timedelta(seconds=120)}
    dist.init_process_group("gloo", rank=rank, world_size=2, **meeting)
    found = {"runs": training_runs(), "fit": disagreeing_scores(rank)}
    bar = ProgressBar([], name="Training", unit="step")
    torch.save(found | {"bar": not bar.disable}, folder / f"{rank}.pt")
    dist.destroy_process_group()
