import numpy as np
import pytest

import tensel as ts
from tensel._ir import dtypes


@pytest.mark.parametrize("dtype", sorted(dtypes.SUPPORTED, key=str), ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 5)])
def test_arrays_come_back_in_their_type(ctx, dtype, shape):
    array = np.random.default_rng(0).integers(-100, 100, shape)
    array = np.asarray(np.abs(array) if dtype.kind == "u" else array).astype(dtype)
    with ts.Tensor(ctx, shape, dtype) as tensor:
        assert not tensor.numpy().any()
        tensor.write(array)
        read = tensor.numpy(), tensor.read_async().result(), tensor.numpy(np.empty(shape, dtype))
        for result in (*read, np.asarray(tensor), np.from_dlpack(tensor)):
            np.testing.assert_array_equal(result, array, strict=True)


def test_an_exported_array_is_a_copy(ctx):
    with ts.Tensor.from_numpy(ctx, np.float32([1.5, 2])) as tensor:
        exported = [
            np.asarray(tensor),
            np.from_dlpack(tensor),
            np.from_dlpack(tensor, device="cpu", copy=True),
        ]
        np.testing.assert_array_equal(np.array(tensor, np.int8), np.int8([1, 2]), strict=True)
        exported[0][0] = 9
        assert tensor.numpy()[0] == 1.5
        tensor.write([0, 0])
        with pytest.raises(ValueError, match="always a copy"):
            np.asarray(tensor, copy=False)
        with pytest.raises(BufferError, match="always a copy"):
            np.from_dlpack(tensor, copy=False)
    assert [array[1] for array in exported] == [2, 2, 2]
    with pytest.raises(ts.InputError, match="released"):
        np.asarray(tensor)


def test_readbacks_hold_the_values_of_their_call_and_reuse_buffers(ctx, trace):
    with ts.Tensor(ctx, (4,)) as tensor:
        for _ in range(2):
            trace.calls.clear()
            readbacks = []
            for number in range(3):
                tensor.write(np.full(4, number))
                readbacks.append(tensor.read_async())
            assert not trace.waits()
            assert [readback.result()[0] for readback in readbacks] == [0, 1, 2]
        assert not trace.created() and readbacks[0].ready


def test_the_buffer_is_row_major_words(ctx):
    with ts.Tensor.from_numpy(ctx, np.int64([[1, -2], [3, 4]]).T) as tensor:
        assert tensor.buffer.read() == np.int32([1, 3, -2, 4]).tobytes()


@pytest.mark.parametrize(
    ("message", "mistake"),
    [
        ("negative", lambda ctx: ts.Tensor(ctx, (-1, 3))),
        ("at most 16", lambda ctx: ts.Tensor(ctx, (1,) * 70)),
        ("whole numbers", lambda ctx: ts.Tensor(ctx, (1.5,))),
        ("cannot hold", lambda ctx: ts.Tensor(ctx, (1,), "complex64")),
        ("cannot hold", lambda ctx: ts.Tensor(ctx, (1,), "float32,,")),
        ("does not fit", lambda ctx: ts.Tensor.from_numpy(ctx, np.int64([2**31]))),
        ("Reshape", lambda ctx: ts.Tensor(ctx, (2,)).write([1, 2, 3])),
        ("`out` must be", lambda ctx: ts.Tensor(ctx, (2,)).numpy(np.empty(3, np.float32))),
        ("moderngl.Context", lambda ctx: ts.Tensor(None, (2,))),
    ],
)
def test_mistakes(ctx, message, mistake):
    with pytest.raises(ts.InputError, match=message):
        mistake(ctx)
