"""What every public trainer owes its user."""

import ast
import copy
import dataclasses
import inspect
import pickle
import re
from functools import cache

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch_geometric.data import Data

from gdlbook.training import Fit, fit, loop
from tests.contracts.examples import example_call, example_code
from tests.public import public_objects


def trains(value):
    """By its name, by its result, or because it runs the training loop."""
    if not inspect.isfunction(value) or value is fit:
        return False
    result = str(inspect.signature(value).return_annotation)
    return bool(
        re.match("(fit|train|embed)_", value.__name__)
        or re.search(r"Fit\b|History", result)
        or (value.__globals__.get("fit") is fit and "fit" in value.__code__.co_names)
    )


TRAINERS = public_objects(trains)
every_trainer = pytest.mark.parametrize("trainer", TRAINERS.values(), ids=TRAINERS)
called = cache(example_call)


def predicted_again(trainer, result):
    """Evaluate the example's own `fit.model(...)`, for this result."""
    for node in ast.walk(example_code(trainer)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "fit.model":
            with torch.no_grad():
                return eval(ast.unparse(node), called(trainer).names | {"fit": result})
    raise AssertionError("the example must show how fit.model(...) gives the prediction again")


def arguments_that(trainer, wanted):
    return {name: value for name, value in called(trainer).arguments.items() if wanted(value)}


def has_masks(value):
    return isinstance(value, Data) and "val_mask" in value


@every_trainer
def test_its_model_gives_the_prediction_again(trainer):
    result = called(trainer).result
    assert isinstance(result, Fit)
    assert result.history.scores
    assert not (isinstance(result.model, nn.Module) and result.model.training)
    assert_close(predicted_again(trainer, result), result.prediction, rtol=1e-4, atol=1e-4)


@every_trainer
def test_its_model_can_be_pickled(trainer):
    if any(isinstance(node, ast.ClassDef) for node in ast.walk(example_code(trainer))):
        pytest.skip("the example defines its own class")
    result = called(trainer).result
    loaded = dataclasses.replace(result, model=pickle.loads(pickle.dumps(result.model)))
    assert_close(predicted_again(trainer, loaded), result.prediction, rtol=1e-4, atol=1e-4)


@every_trainer
def test_it_trains_on_the_device_of_its_inputs(trainer, device):
    call = called(trainer)
    moved = copy.deepcopy(arguments_that(trainer, lambda v: not isinstance(v, int | float | str)))
    if not all(hasattr(value, "to") for value in moved.values()):
        pytest.skip("not all of its inputs can be moved")
    result = call(**{name: value.to(device) for name, value in moved.items()})
    assert result.prediction.device.type == device.type
    assert result.prediction.isfinite().all()


@every_trainer
def test_it_refuses_to_validate_on_training_examples(trainer):
    call = called(trainer)
    changed = copy.deepcopy(arguments_that(trainer, has_masks))
    for data in changed.values():
        data.val_mask = data.val_mask | data.train_mask
    if {"train", "val"} <= call.arguments.keys():
        changed["val"] = call.arguments["train"]
    if not changed:
        pytest.skip("it takes no masks, and no lists called train and val")
    with pytest.raises(ValueError, match=r"in both|also in train"):
        call(**changed)


@every_trainer
def test_it_never_reads_a_test_label(trainer):
    honest = copy.deepcopy(arguments_that(trainer, has_masks))
    for data in honest.values():
        if data.val_mask.sum() > 1:  # so that there is a test node
            data.val_mask = data.val_mask.index_fill(0, data.val_mask.nonzero()[-1], False)
        data.test_mask = ~(data.train_mask | data.val_mask)
    spoiled = copy.deepcopy(honest)
    for data in spoiled.values():
        data.y[data.test_mask] = torch.nan if data.y.is_floating_point() else 99
    splits = arguments_that(trainer, lambda v: dataclasses.is_dataclass(v) and hasattr(v, "test"))
    for name, split in splits.items():
        spoiled[name] = dataclasses.replace(split, test=torch.zeros_like(split.test))
    if not spoiled:
        pytest.skip("it is given no test labels")
    assert_close(called(trainer)(**spoiled).prediction, called(trainer)(**honest).prediction)


@every_trainer
def test_an_interrupt_keeps_the_best_model_so_far(trainer, monkeypatch):
    call, read, seen, stop = called(trainer), loop._read, [], None

    def counted(evaluation):
        seen.append(evaluation)
        if len(seen) == stop:
            raise KeyboardInterrupt
        return read(evaluation)

    monkeypatch.setattr(loop, "_read", counted)
    history = call().history
    if not seen:
        pytest.skip("it does not run the training loop")
    assert len(history.scores) > 1, "the example must run for at least two evaluations"
    stop = 2 * len(seen)  # the last evaluation of the second run
    with pytest.warns(UserWarning, match="interrupted"):
        result = call()
    assert result.history.interrupted
    assert_close(predicted_again(trainer, result), result.prediction, rtol=1e-4, atol=1e-4)
