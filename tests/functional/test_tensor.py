"""Operators, type promotion, subscripts, and what is known of shapes while building."""

import operator
import tracemalloc

import numpy as np
import pytest

import tensel as ts
import tensel.functional as F
from tests.functional.harness import assert_as_declared, assert_same, build, run_checked
from tests.functional.references import assigned

BLOCK = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
S = np.s_


def tensor(*shape, dtype="float32"):
    return ts.FunctionalGraph().add_input(dtype, shape)


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "lt",
        "le",
        "gt",
        "ge",
        "eq",
        "ne",
        "and_",
        "or_",
        "xor",
    ],
)
def test_operators_take_tensors_scalars_and_arrays_on_either_side(name, run):
    apply, dtype = getattr(operator, name), np.int32 if name in ("and_", "or_", "xor") else np.float32
    values, array = np.array([[1, 2, 3], [4, 2, 6]], dtype), np.array([3, 2, 1], dtype)

    def pairs(x):
        return [
            apply(x, x[0]),
            apply(x, 2),
            apply(2, x),
            apply(x, array),
            apply(array, x),
            apply(array[0], x),
        ]

    assert_same(run(build(pairs, [values])[0], [values]), pairs(values))


def test_unary_and_matrix_operators(run):
    values, matrix = np.array([[1, -2, 3], [-4, 5, 6]], np.float32), np.array([[1.0, 2], [3, 4]])

    def results(x):
        return [-x, +x, abs(x), ~(x > 0), x @ x.T, matrix @ x, x.T @ matrix, *x]

    assert_same(run(build(results, [values])[0], [values]), results(values))


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (tensor(2, dtype="float16"), 0.1, "float16"),
        (tensor(2, dtype="float16"), F.constant(0.1), "float16"),
        (tensor(2, dtype="float16"), tensor(2), "float32"),
        (tensor(2), np.ones(2), "float32"),
        (tensor(2), F.constant(np.ones(2)), "float32"),
        (tensor(2), F.constant(np.ones(2), "float64"), "float64"),
        (tensor(2, dtype="float16"), tensor(2, dtype="int64"), "float16"),
        (tensor(2, dtype="int64"), 0.5, "float32"),
        (tensor(2, dtype="uint8"), 1, "uint8"),
        (tensor(2, dtype="uint8"), -1, "int64"),
        (tensor(2, dtype="uint8"), tensor(2, dtype="int8"), "int16"),
        (tensor(2, dtype="bool"), 1, "int64"),
    ],
)
def test_type_promotion(left, right, expected):
    assert (left + right).dtype == (right + left).dtype == expected


def test_a_constant_is_a_copy():
    weights = np.ones(2, np.float32)
    graph = ts.FunctionalGraph()
    scaled = graph.add_input("float32", (2,)) * weights
    weights[:] = 5
    assert_same(run_checked(graph.compile(scaled), [np.float32([1, 2])]), np.float32([1, 2]))


KEYS = [
    S[1],
    S[-1, 0, 2, -3],
    S[..., ::-1],
    S[:, 1:, ::2, -2::-2],
    S[None, :, None, ..., 1],
    S[:, 5:, -9:9],
    S[..., -9::-1],
    S[..., [4, 0, -2]],
    S[:, [[0], [2]], [1, 3]],
    S[[0, 1], :, [1, 3]],
    S[0, :, [1, 3]],
    S[:, 0, [1, 3]],
    S[:, [0, 1], ..., [1, 2], 0],
    S[:, [0, 1], None, [1, 2]],
    S[:, np.array([True, False, True])],
    S[BLOCK[..., 0, 0] > 30],
    S[..., BLOCK[0, 0] % 3 == 0],
    S[:, []],
    S[()],
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_subscripts_read_and_write_as_numpy(key, run):
    values = -1 - np.arange(BLOCK[key].size, dtype=np.float32).reshape(np.shape(BLOCK[key]))

    def results(x):
        filled, replaced = F.clone(x), F.clone(x)
        filled[key], replaced[key] = 7, values
        return x[key], filled, replaced, x

    model, outputs = build(results, [BLOCK])
    found = run(model, [BLOCK])
    assert_same(found, [BLOCK[key], assigned(BLOCK, key, 7), assigned(BLOCK, key, values), BLOCK])
    assert_as_declared(found, outputs)


@pytest.mark.parametrize("shape", [BLOCK.shape, ("a", None, "c", None)])
def test_random_subscripts(shape):
    rng = np.random.default_rng(1)

    def item(size):
        def end():
            return None if rng.random() < 0.3 else int(rng.integers(-7, 7))

        return [
            slice(end(), end(), rng.choice([None, 1, 2, -1, -2])),
            slice(None),
            int(rng.integers(-size, size)),
            rng.integers(-size, size, [(2,), (3, 1)][rng.integers(2)]),
        ][rng.integers(4)]

    keys = []
    for _ in range(40):
        key = [item(size) for size in BLOCK.shape]
        first, last = sorted(rng.integers(0, 5, 2))
        key[first:last] = [...] if rng.random() < 0.4 else key[first:last]
        key[last:last] = [None] * (rng.random() < 0.3)
        keys.append(tuple(key))

    def results(x):
        copies = [F.clone(x) for _ in keys]
        for copy, key in zip(copies, keys, strict=True):
            copy[key] = -1
        return [x[key] for key in keys] + copies

    model, outputs = build(results, [BLOCK], [shape])
    found = run_checked(model, [BLOCK])
    assert_same(found, [BLOCK[key] for key in keys] + [assigned(BLOCK, key, -1) for key in keys])
    assert_as_declared(found, outputs, {"a": 2, "c": 4} if None in shape else None)


def test_subscripts_that_are_tensors(run):
    x, rows, count = BLOCK[0, 0], np.array([3, 0], np.int32), np.array(2)

    def results(x, rows, count):
        cleared = x + 0
        cleared[x > 6] = 0
        return x[rows], x[rows, rows], x[x > 6], x[x[:, 0] > 6, 1:], x[count], x[:count], cleared

    arrays = [x, rows, count]
    assert_same(run(build(results, arrays)[0], arrays), results(*arrays))


def test_names_and_sizes_carry_through():
    x, y = tensor("batch", 3, "height", "width"), tensor(None, 6, 4)
    assert (x + F.zeros(3, 1, 1)).shape == F.conv2d(x, np.ones((3, 3, 3, 3)), padding=1).shape == x.shape
    assert (x + F.zeros(5, 1)).shape == ("batch", 3, 5, "width")
    assert (x + tensor("other")).shape == ("batch", 3, "height", None)
    assert x[:, 0, 1:, ::-1].shape == ("batch", None, "width")
    assert F.max_pool2d(x, 2).shape == ("batch", 3, None, None)
    assert F.reshape(x, ("batch", "width", -1, "height")).shape == ("batch", "width", 3, "height")
    assert F.reshape(F.reduce_mean(x, (2, 3), keepdim=True), (-1, 3)).shape == ("batch", 3)
    assert F.reshape(y, (y.size(0), -1)).shape == (None, 24)
    assert F.interpolate(F.max_pool2d(x, 2), x.shape[2:]).shape == x.shape
    assert F.concat([y, tensor("n", None, 1)], 2).shape == ("n", 6, 5)


def test_sizes_without_a_name_or_from_data_leave_the_others_known():
    x, count = tensor(None, "width", 4), tensor(dtype="int64")
    assert F.reshape(x, (x.size(0), 4, -1)).shape == (None, 4, "width")
    assert F.zeros(count, 3, "width").shape == (None, 3, "width")
    assert F.narrow(x, 0, count, 2).shape == (2, "width", 4)
    assert F.topk(x, count).indices.shape == (None, "width", None)
    assert F.broadcast_to(x, ("batch", -1, 4)).shape == ("batch", "width", 4)
    assert F.einsum("ijk,i->ij", x, np.ones(5)).shape == (5, "width")
    assert F.split(tensor(None, 1500), 1, 1)[-1].shape == (None, 1)


def test_building_computes_nothing_from_large_constants():
    weights = F.constant(np.ones((1000, 1000), np.float32))
    tracemalloc.start()
    try:
        assert (F.exp(weights) * 2).T.shape == (1000, 1000)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_tensor_is_hashable_and_differs_from_none():
    x = tensor(2)
    assert {x: 1}[x] == 1
    assert operator.eq(x, None) is False
    assert operator.ne(x, None) is True


X, PICTURE = tensor(2, 3), tensor("batch", 3, 8, 8)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: X + tensor(2), r"\(2, 3\) and \(2,\) do not broadcast"),
        (lambda: np.ones(4) * PICTURE, "do not broadcast"),
        (lambda: X @ X, "inner sizes 3 and 2"),
        (lambda: X + "1", "not this str"),
        (lambda: X & 1, "parentheses"),
        (lambda: bool(X > 0), "F.where"),
        (lambda: np.asarray(X), "no values"),
        (lambda: list(PICTURE), "static first dimension"),
        (lambda: X[2], "out of range"),
        (lambda: X[0, 0, 0], "too many"),
        (lambda: X[..., ...], "only one"),
        (lambda: X[0.5], "must be integers"),
        (lambda: X[::0], "must not be zero"),
        (lambda: X[np.ones(3, bool)], "mask must have shape"),
        (lambda: X[[0, 1], [0, 1, 2]], "do not broadcast"),
        (lambda: F.clone(X).__setitem__(0, np.ones(2)), "does not broadcast"),
        (lambda: F.int(X) // 0, "by zero"),
        (lambda: F.constant([[1], [2, 3]]), "do not form a tensor"),
        (lambda: F.type(X, "complex64"), "not a tensor type"),
        (lambda: F.zeros(2**20, 2**20), "past the limit"),
        (lambda: F.reshape(X, (4, 2)), "number of elements"),
        (lambda: F.reshape(X, (4, -1)), "number of elements"),
        (lambda: F.reshape(PICTURE, ("batch", 100)), "number of elements"),
        (lambda: F.reshape(X, (-1, -1)), "Only one"),
        (lambda: F.reshape(X, (None, 3)), r"tensor.size\(dim\)"),
        (lambda: F.softmax(X, dim=2), "no dimension 2"),
        (lambda: F.reduce_sum(X, (0, -2)), "twice"),
        (lambda: F.reduce_max(tensor(0, 2), 0), "empty dimension"),
        (lambda: F.permute(X, (0,)), "all 2 dimensions"),
        (lambda: F.concat([X, tensor(3, 2)]), "equal except in dimension 0"),
        (lambda: F.concat(X), "list of at least one"),
        (lambda: F.stack([X, tensor(2, 4)]), "must have shape"),
        (lambda: F.split(X, [1, 1], 1), "add up"),
        (lambda: F.split(PICTURE, 1), "dynamic"),
        (lambda: F.narrow(X, 1, 2, 2), "no 2 elements"),
        (lambda: F.broadcast_to(X, (4, 3)), "does not broadcast"),
        (lambda: F.pad(X, (3, 0), "reflect"), "too small"),
        (lambda: F.pad(X, (3, -2), "circular"), "too small"),
        (lambda: F.pad(X, (1, 1), "mirror"), "Use one of"),
        (lambda: F.topk(X, 4), "fewer than 4"),
        (lambda: F.gather(X, 0, np.zeros((1, 4), int)), "no larger"),
        (lambda: F.einsum("ij,ij", X, X.T), "'i' has the sizes"),
        (lambda: F.einsum("ij->k", X), "in an operand"),
        (lambda: F.conv2d(PICTURE, np.ones((4, 2, 3, 3))), "does not fit 3 input channels"),
        (lambda: F.conv2d(PICTURE, np.ones((4, 3, 9, 9))), "does not fit in shape"),
        (lambda: F.conv2d(PICTURE, np.ones((4, 3, 1, 1)), np.ones(3)), "bias must have shape"),
        (lambda: F.max_pool2d(X, 2), "rank 3 or 4"),
        (lambda: F.layer_norm(X, (2,)), "must have shape"),
        (lambda: F.group_norm(PICTURE, 2), "must divide the 3 channels"),
        (lambda: F.linear(X, np.ones((2, 9))), "`weight` must have shape"),
        (lambda: F.batch_norm(X, np.ones(2), np.ones(2)), "running_mean"),
        (lambda: F.interpolate(PICTURE), "either"),
        (lambda: F.grid_sample(PICTURE, tensor(1, 4, 4, 3)), "grid must have shape"),
        (lambda: F.pixel_shuffle(PICTURE, 2), "multiple of 4"),
        (lambda: F.nms(tensor(5, 4), tensor(6), 0.5), "`scores` must have shape"),
    ],
)
def test_a_mistake_is_reported_by_the_call_that_makes_it(mistake, message):
    with pytest.raises(ts.InputError, match=message):
        mistake()
