"""Builds a model from a function of tensors, and runs it on either engine."""

import numpy as np
import onnx
import onnxruntime

import tensel as ts


def run_onnx(proto, arrays):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return session.run(None, {port.name: a for port, a in zip(session.get_inputs(), arrays, strict=True)})


def run_checked(model, arrays):
    proto = model.to_onnx()
    onnx.checker.check_model(proto, full_check=True)
    return run_onnx(proto, arrays)


def run_gpu(model, arrays, ctx):
    with ts.Worker(model, ctx) as worker:
        return worker.run(*arrays)


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def build(function, arrays, shapes=None):
    """The model, and the tensors that became its outputs."""
    graph = ts.FunctionalGraph()
    shapes = shapes or [array.shape for array in arrays]
    outputs = as_list(function(*(graph.add_input(a.dtype, s) for a, s in zip(arrays, shapes, strict=True))))
    return graph.compile(*outputs), outputs


def assert_same(results, expected, rtol=1e-4, atol=1e-5):
    for result, want in zip(results, map(np.asarray, as_list(expected)), strict=True):
        assert result.shape == want.shape
        assert result.dtype.kind == want.dtype.kind
        if want.dtype.kind == "f":
            np.testing.assert_allclose(result, want, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(result, want, strict=True)


def assert_as_declared(results, tensors, sizes=None):
    """What was known while building is true. `sizes` has the values of named dimensions."""
    for result, tensor in zip(results, tensors, strict=True):
        assert result.dtype == tensor.dtype
        if sizes is None:
            assert result.shape == tensor.shape
        else:
            for real, size in zip(result.shape, tensor.shape, strict=True):
                assert size is None or sizes.get(size, size) == real
