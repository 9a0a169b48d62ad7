"""The other engines that are installed, on each device that they offer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np

from tensel._base.packages import MissingPackage, require
from tensel._tools.suite.case import Case, as_input, as_picture
from tensel._tools.suite.layers import Layers

Filter = Callable[[np.ndarray], np.ndarray]  # from one picture to another, as rows of bytes
Peers = dict[str, Callable[[Case], Filter]]

# Not TensorRT or MIGraphX, which take minutes to start.
_PROVIDERS = {"CPU": "CPU", "CUDA": "CUDA", "ROCM": "ROCm", "Dml": "DirectML", "CoreML": "Core ML"}


def find_peers(leave_out: Callable[[str], None]) -> Peers:
    peers: Peers = {}
    for engine, find in (("onnxruntime", _onnxruntime_peers), ("PyTorch", _torch_peers)):
        try:
            peers |= find()
        except (ImportError, MissingPackage, OSError):  # PyTorch raises the last for a missing library
            leave_out(f"The texture job with {engine}, which is not installed or does not load.")
    return peers


def _onnxruntime_peers() -> Peers:
    require("onnxruntime", purpose="The comparison")
    import onnxruntime

    def on(provider: str, case: Case) -> Filter:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # errors come back as exceptions
        session = onnxruntime.InferenceSession(case.model.to_onnx().SerializeToString(), options, [provider])
        if provider not in session.get_providers():
            raise RuntimeError("It fell back to the CPU.")
        name = case.model.inputs[0].name
        return lambda picture: as_picture(session.run(None, {name: as_input(picture)})[0])

    return {
        f"onnxruntime, {device}": partial(on, provider)
        for prefix, device in _PROVIDERS.items()
        if (provider := f"{prefix}ExecutionProvider") in onnxruntime.get_available_providers()
    }


def _torch_peers() -> Peers:
    torch: Any = import_module("torch")  # by name, or PyInstaller would put it in every game
    functions = SimpleNamespace(**vars(torch.nn.functional), reduce_mean=torch.mean)

    def on(device: str, case: Case) -> Filter:
        layers = Layers(functions, lambda weight: torch.from_numpy(weight).to(device))

        def run(picture: np.ndarray) -> np.ndarray:
            with torch.inference_mode():  # bytes travel, and become floats on its own device
                x = torch.from_numpy(picture).to(device).permute(2, 0, 1)[None] / 255
                y = case.network.forward(layers.rewound(), x)[0][0]
                return (255 * y.clamp(0, 1)).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()

        return run

    devices = {"CPU": True, "CUDA": torch.cuda.is_available(), "MPS": torch.backends.mps.is_available()}
    return {f"PyTorch, {name}": partial(on, name.lower()) for name, is_there in devices.items() if is_there}
