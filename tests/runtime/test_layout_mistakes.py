import numpy as np
import pytest

import tensel as ts


@pytest.mark.parametrize(
    ("wanted", "given", "remedy"),
    [
        (("batch", 3, 8, 6), (1, 8, 6, 3), r"channels first.*\(0, 3, 1, 2\).*'nchw'"),
        ((1, None, None, 3), (1, 3, 8, 6), r"channels last.*\(0, 2, 3, 1\).*'nhwc'"),
        ((1, 3, 8, 6), (1, 3, 16, 12), "another size with shapes="),
    ],
)
def test_the_wrong_layout_is_told_from_the_wrong_size(ctx, wanted, given, remedy):
    graph = ts.FunctionalGraph()
    model = graph.compile(graph.add_input("float32", wanted) + 1)
    with ts.Worker(model, ctx) as worker, pytest.raises(ts.InputError, match=remedy):
        worker.run(np.zeros(given, np.float32))
