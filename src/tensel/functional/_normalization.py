"""Normalisations. Channels are dimension 1."""

from tensel._base.errors import InputError
from tensel.functional._arguments import integer, number
from tensel.functional._build import as_float, as_type, emit, require_min_rank, require_shape
from tensel.functional._creation import full
from tensel.functional._reductions import reduce_mean, reduce_variance
from tensel.functional._shaping import pad, reshape
from tensel.functional._sizes import ShapeLike, Size, as_sizes, product, shape_of, size_of, sizes_of
from tensel.functional._tensor import FunctionalTensor, TensorLike
from tensel.functional._windows import avg_pool2d


def _parameter(
    given: TensorLike | None, default: float, x: FunctionalTensor, sizes: list[Size], name: str
) -> FunctionalTensor:
    if given is None:
        return full(sizes, default, dtype=x.dtype)
    tensor = as_type(given, x.dtype)
    require_shape(tensor, shape_of(sizes), f"For an input of shape {x.shape}, `{name}`")
    return tensor


def _affine(
    x: FunctionalTensor, weight: TensorLike | None, bias: TensorLike | None, sizes: list[Size]
) -> list[FunctionalTensor]:
    return [_parameter(weight, 1, x, sizes, "weight"), _parameter(bias, 0, x, sizes, "bias")]


def batch_norm(
    input: TensorLike,
    running_mean: TensorLike | None,
    running_var: TensorLike | None,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> FunctionalTensor:
    """Normalises each channel by the given statistics, or with `training` by the batch's own.

    The statistics are never updated, so `momentum` has no effect.
    """
    x = as_float(input)
    require_min_rank(x, 2, "The input of F.batch_norm")
    channels = [size_of(x, 1)]
    if training:
        others = [0, *range(2, x.ndim)]
        running_mean, running_var = reduce_mean(x, others), reduce_variance(x, others, correction=0)
    elif running_mean is None or running_var is None:
        raise InputError("Give `running_mean` and `running_var`, or normalise by the input's own statistics.")
    mean = _parameter(running_mean, 0, x, channels, "running_mean")
    variance = _parameter(running_var, 1, x, channels, "running_var")
    inputs = [x, *_affine(x, weight, bias, channels), mean, variance]
    return emit("BatchNormalization", inputs, epsilon=number(eps, "eps"))


def instance_norm(
    input: TensorLike,
    running_mean: TensorLike | None = None,
    running_var: TensorLike | None = None,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> FunctionalTensor:
    """Normalises each channel of each item by its own statistics, or by the given ones."""
    x = as_float(input)
    require_min_rank(x, 3, "The input of F.instance_norm")
    if not use_input_stats:
        return batch_norm(x, running_mean, running_var, weight, bias, eps=eps)
    inputs = [x, *_affine(x, weight, bias, [size_of(x, 1)])]
    return emit("InstanceNormalization", inputs, epsilon=number(eps, "eps"))


def group_norm(
    input: TensorLike,
    num_groups: int,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    eps: float = 1e-5,
) -> FunctionalTensor:
    """Normalises each group of channels in each item. `weight` and `bias` have a value for each channel."""
    x, groups = as_float(input), integer(num_groups, "num_groups", 1)
    require_min_rank(x, 2, "The input of F.group_norm")
    channels = size_of(x, 1)
    if isinstance(channels, int) and channels % groups:
        raise InputError(f"`num_groups` must divide the {channels} channels of {x.shape}, and is {groups}.")
    inputs = [x, *_affine(x, weight, bias, [channels])]
    return emit("GroupNormalization", inputs, num_groups=groups, epsilon=number(eps, "eps"))


def layer_norm(
    input: TensorLike,
    normalized_shape: ShapeLike,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    eps: float = 1e-5,
) -> FunctionalTensor:
    """Normalises over the last dimensions, whose shape is `normalized_shape`."""
    x, sizes = as_float(input), as_sizes(normalized_shape, "normalized_shape")
    if not sizes:
        raise InputError("`normalized_shape` needs at least one size.")
    axis = x.ndim - len(sizes)
    require_shape(x, (None,) * axis + shape_of(sizes), "The input of F.layer_norm")
    inputs = [x, *_affine(x, weight, bias, sizes)]
    return emit("LayerNormalization", inputs, axis=axis, epsilon=number(eps, "eps"))


def local_response_norm(
    input: TensorLike, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> FunctionalTensor:
    """Divides by `(k + alpha * mean square of the `size` nearest channels) ** beta`."""
    x, size = as_float(input), integer(size, "size", 1)
    require_min_rank(x, 3, "The input of F.local_response_norm")
    # ONNX's LRN centres an even window the other way, and onnxruntime runs it only on pictures.
    batch, channels, *space = sizes_of(x)
    squares = pad(reshape(x * x, [batch, 1, channels, product(space)]), (0, 0, size // 2, (size - 1) // 2))
    means = reshape(avg_pool2d(squares, (size, 1), stride=1), [batch, channels, *space])
    return x / (means * alpha + k) ** beta
