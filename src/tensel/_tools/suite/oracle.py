"""What a network's results should be, from an engine that shares no kernel with tensel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module

import numpy as np

import tensel as ts
from tensel._base.packages import MissingPackage
from tensel._tools.comparison import reference_values


@dataclass(frozen=True)
class Expected:
    oracle: str
    outputs: dict[str, np.ndarray]


def expected_of(model: ts.Model, feeds: Mapping[str, np.ndarray]) -> Expected:
    """From onnxruntime. If that is missing or too old, from the slow NumPy code in the package onnx."""
    names = [port.name for port in model.outputs]
    try:
        values = reference_values(model, feeds)
    except (MissingPackage, ts.UnsupportedError):
        # By name, or PyInstaller would put it in every game.
        evaluator = import_module("onnx.reference").ReferenceEvaluator(model.to_onnx())
        return Expected(
            "ONNX's reference evaluator", dict(zip(names, evaluator.run(names, feeds), strict=True))
        )
    return Expected("onnxruntime", {name: values[name] for name in names})
