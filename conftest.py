"""Settings for all tests: unit tests, doctests and notebooks."""

import os

import matplotlib.pyplot as plt
import pytest
from hypothesis import HealthCheck, settings
from nbval.plugin import IPyNbCell

from gdlbook.training import seeded

# Notebook kernels inherit this; a progress bar would count as changed output.
os.environ["TQDM_DISABLE"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
plt.switch_backend("agg")


def pytest_collection_modifyitems(items):
    for item in items:
        if isinstance(item, IPyNbCell):
            # Checks are tagged `raises-exception`, so that a reader's run goes on. Here they bind.
            item.options["check_exception"] = False
        elif isinstance(item, pytest.DoctestItem):
            # As for a reader who copies the example, the module's own names are not there.
            item.dtest.globs = {"__name__": "__main__"}


@pytest.fixture(autouse=True)
def _seeded_and_without_figures():
    with seeded(0):
        yield
    plt.close("all")
