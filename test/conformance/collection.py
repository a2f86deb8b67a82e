"""Finds the cases, and makes their arguments."""

import importlib
import pkgutil

import numpy as np
import pytest

from conformance import cases


def collect_cases(*marks):
    """The cases that have all of these marks, as parameters for a test."""
    modules = {
        found.name: importlib.import_module(f"{cases.__name__}.{found.name}")
        for found in pkgutil.iter_modules(cases.__path__)
    }
    return [
        pytest.param(value, id=f"{group}.{name}")
        for group, module in modules.items()
        for name, value in vars(module).items()
        if callable(value) and "spec" in getattr(value, "__dict__", {})
        if all(getattr(value.spec, mark) for mark in marks)
    ]


def arguments(case, index):
    return case.spec.calls[index](np.random.default_rng(index))
