import itertools

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

from gdlbook.figures import draw_graph
from gdlbook.figures.disc import draw_disc
from gdlbook.figures.graph_distance import draw_matrix

NO_EDGES = torch.zeros(2, 0).long()


@pytest.mark.parametrize("classes", [range(9), range(20), [-1, 0, 8, 16, 100]])
def test_every_class_has_its_own_colour(classes):
    pos = np.random.default_rng(0).random((len(classes), 2))
    fills = draw_graph(NO_EDGES, pos, list(classes), ax=Figure().subplots()).get_facecolor()
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(fills, 2)) > 0.12


def test_titles_stay_text():
    figure, title = Figure(), "from $5^ to $9"
    axes = figure.subplots(3)
    draw_graph(NO_EDGES, [[0, 0]], ax=axes[0], title=title)
    draw_disc(axes[1], title=title)
    draw_matrix(torch.eye(1), axes[2], rows="a", columns="b", title=title)
    figure.draw_without_rendering()  # as mathematics, the title would raise here
    assert [ax.get_title() for ax in axes] == [title] * 3


def test_a_title_that_is_set_later_may_be_mathematics():
    draw_matrix(torch.eye(1), ax := Figure().subplots(), rows="a", columns="b")
    assert ax.set_title("$M$").get_parse_math()
