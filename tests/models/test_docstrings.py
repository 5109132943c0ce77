"""Every estimator documents each of its parameters: type, default and meaning."""

import ast
import inspect
import pkgutil
import re
from importlib import import_module

import pytest
from sklearn.base import BaseEstimator

import kanbench.models
from kanbench import KANClassifier, KANRegressor

ENTRY = re.compile(r"^(\w+) : \S.*, default=(.+)\n    \S", re.MULTILINE)


def estimators():
    for found in pkgutil.walk_packages(kanbench.models.__path__, "kanbench.models."):
        if found.name.endswith((".recipe", ".training")):  # they import torch, and hold no estimator
            continue
        for name, cls in inspect.getmembers(import_module(found.name), inspect.isclass):
            is_own = cls.__module__ == found.name and not name.startswith("_")
            if is_own and issubclass(cls, BaseEstimator) and "__init__" in vars(cls):
                yield cls


def test_the_estimators_are_found():
    assert {KANRegressor, KANClassifier} < set(estimators())


@pytest.mark.parametrize("cls", list(estimators()), ids=lambda cls: cls.__name__)
def test_each_parameter_has_a_type_its_true_default_and_a_meaning(cls):
    documented = [(name, ast.literal_eval(default)) for name, default in ENTRY.findall(inspect.getdoc(cls))]
    assert documented == [(name, given.default) for name, given in inspect.signature(cls).parameters.items()]
