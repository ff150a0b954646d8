"""What many speed tables time: a forward and a backward pass, on a synthetic graph."""

import torch

from gdlbook import datasets, default_device


def synthetic(nodes, *, features=16, hubs=False, **options):
    """A block model on the default device. With `hubs`, its degrees are heavy-tailed."""
    data = datasets.block_model(nodes, features=features, heavy_tails=hubs, **options)
    return data.to(default_device())


def with_gradients(forward, inputs):
    """Return a job that gives forward(), then the gradients of its mean square to `inputs`."""
    inputs = [x for x in inputs if x.requires_grad]

    def job():
        output = forward()
        gradients = torch.autograd.grad(output.square().mean(), inputs, materialize_grads=True)
        return output.detach(), *gradients

    return job
