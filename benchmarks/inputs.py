"""The sizes at which a benchmark runs a model that it is given."""

FREE_SIZE = 320  # for a dynamic dimension that is not the batch


def input_shapes(model):
    return [
        tuple(
            size if isinstance(size, int) else FREE_SIZE if axis else 1
            for axis, size in enumerate(port.shape)
        )
        for port in model.inputs
    ]
