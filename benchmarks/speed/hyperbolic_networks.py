"""Everything is float64 with c = 1, and the gradients are compared as well as the outputs.

The linear layer and the softmax are timed with their gradients for points and parameters. Their
peers are geoopt's `mobius_matvec` and `mobius_add`, and its `dist2plane` broadcast over points and
classes.

The RNN and GRU rows time a training step: forward, backward and an Adam update. The peer is the
same cell, with the same weights, written line by line from the paper's equations with geoopt's
compiled operations. Every sequence has the full length, so skipping padding earns us nothing here.
"""

from functools import partial

import torch

from benchmarks.speed.poincare_ball import peer_ball, points
from benchmarks.speed_table import agreement
from benchmarks.workloads import with_gradients
from gdlbook import default_device
from gdlbook.hyperbolic import (
    HyperbolicGRU,
    HyperbolicRNN,
    HyperbolicSoftmax,
    MobiusLinear,
    expmap0,
)
from gdlbook.training import descend, seeded


def plain_linear(layer, ball, x):
    return ball.mobius_add(ball.mobius_matvec(layer.weight, x), ball.expmap0(layer.bias))


def plain_rnn(rnn, ball, x):
    (w,), (u,), b = rnn.state_weight, rnn.input_weight, ball.expmap0(rnn.bias)
    h = x.new_zeros(len(x), len(w))
    for word in x.unbind(1):
        total = ball.mobius_add(ball.mobius_matvec(w, h), ball.mobius_matvec(u, word))
        h = ball.mobius_fn_apply(rnn.activation, ball.mobius_add(total, b))
    return h


def plain_softmax(layer, ball, x):
    apart = ball.dist2plane(x[:, None], ball.expmap0(layer.offset), layer.normal, signed=True)
    return 2 * layer.normal.norm(dim=1) * apart


def plain_gru(gru, ball, x):
    w, u, b = gru.state_weight.unbind(), gru.input_weight.unbind(), ball.expmap0(gru.bias).unbind()
    add, scale = ball.mobius_add, ball.mobius_pointwise_mul

    def affine(k, h, word):
        return add(add(ball.mobius_matvec(w[k], h), ball.mobius_matvec(u[k], word)), b[k])

    h = x.new_zeros(len(x), gru.bias.shape[1])
    for word in x.unbind(1):
        r, z = (ball.logmap0(affine(k, h, word)).sigmoid() for k in (0, 1))
        candidate = affine(2, scale(r, h), word)
        if gru.activation:
            candidate = ball.mobius_fn_apply(gru.activation, candidate)
        h = add(h, scale(z, add(-h, candidate)))
    return h


def backward_pass(forward, model, x):
    return with_gradients(lambda: forward(x), [x, *model.parameters()])


def training_step(forward, model, x):
    # The rate is 0 so that both sides keep the same weights; the update costs the same.
    optimizer = torch.optim.Adam(model.parameters(), lr=0, fused=True)
    return lambda: descend(optimizer, forward(x).square().mean())


def compare(table, method, case, model, plain, shape, job):
    device = default_device()
    for parameter in model.to(device).parameters():
        parameter.data.normal_(0, 0.5 / shape[-1] ** 0.5)
    v = torch.randn(shape, dtype=torch.float64, device=device) * 0.5 / shape[-1] ** 0.5
    x, peer = expmap0(v).requires_grad_(), partial(plain, model, peer_ball())
    results = [backward_pass(forward, model, x)() for forward in (model, peer)]
    answers = [torch.cat([part.flatten() for part in result]) for result in results]
    check = agreement(*answers, tolerance=1e-9)
    table.add(method, case, job(model, model, x), {"geoopt": job(peer, model, x)}, check=check)


def pass_of(model, *shape):
    return backward_pass(model.to(default_device()), model, points(*shape))


def run(table):
    with seeded(0):
        for n, dim in (200, 5), (20_000, 64):
            case, layer = f"{n:,} points, {dim}-D", MobiusLinear(dim, dim)
            compare(
                table, "Möbius linear layer", case, layer, plain_linear, (n, dim), backward_pass
            )
        for n, classes, dim in (200, 10, 5), (5000, 40, 16):
            case, layer = (
                f"{n:,} points, {classes} classes, {dim}-D",
                HyperbolicSoftmax(dim, classes),
            )
            compare(
                table, "Hyperbolic softmax", case, layer, plain_softmax, (n, dim), backward_pass
            )
        for name, cell, plain in (
            ("RNN", HyperbolicRNN, plain_rnn),
            ("GRU", HyperbolicGRU, plain_gru),
        ):
            for shape in (64, 20, 5), (128, 40, 64):
                case, model = "batch {}, {} words, {}-D".format(*shape), cell(shape[2], shape[2])
                compare(table, f"Hyperbolic {name} step", case, model, plain, shape, training_step)

        linear, softmax, gru = (
            MobiusLinear(16, 16),
            HyperbolicSoftmax(16, 40),
            HyperbolicGRU(5, 5, geodesic=True),
        )
        for method, prepare, size, unit, complexity in (
            ("Möbius linear layer", lambda n: pass_of(linear, n, 16), 20_000, "points", "nd^2"),
            ("Hyperbolic softmax", lambda n: pass_of(softmax, n, 16), 10_000, "points", "nCd"),
            ("Hyperbolic GRU", lambda n: pass_of(gru, 64, n, 5), 20, "words", r"\text{words}"),
        ):
            table.growth(method, prepare, size, unit=unit, complexity=complexity)
