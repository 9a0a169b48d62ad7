import numpy as np
import pytest

import tensel as ts
import tensel.functional as F
from tests.functional.harness import assert_same, run_checked


def names(ports):
    return [port.name for port in ports]


@pytest.fixture
def graph():
    return ts.FunctionalGraph()


def test_dot_product(graph, run):
    x, y = graph.add_input("float32", (6,)), graph.add_input("float32", (6,))
    arrays = list(np.random.default_rng(0).random((2, 6), np.float32))
    model = graph.compile(F.reduce_sum(x * y, dim=0), x @ y)
    assert_same(run(model, arrays), [np.dot(*arrays)] * 2)
    assert model.producer == "Script"


def test_names_shapes_and_types(graph):
    x = graph.add_input("float32", ("batch", 3))
    mask = graph.add_input(bool, (None, -1), name="mask")
    graph.add_input(np.int32, ())
    graph.add_output(x * 2)
    graph.add_output(F.int(mask), "count")
    graph.add_outputs(x + 1, F.argmax(x, 1))
    model = graph.compile()
    assert [(p.name, p.shape, p.dtype) for p in model.inputs] == [
        ("input_0", ("batch", 3), "float32"),
        ("mask", (None, None), "bool"),
        ("input_2", (), "int32"),
    ]
    assert [(p.name, p.shape, p.dtype) for p in model.outputs] == [
        ("output_0", ("batch", 3), "float32"),
        ("count", (None, None), "int32"),
        ("output_2", ("batch", 3), "float32"),
        ("output_3", ("batch",), "int64"),
    ]


def test_inputs_constants_and_repeats_can_be_outputs(graph, run):
    x, values = graph.add_input("float32", (2,)), np.float32([1, 2])
    doubled = x * 2
    model = graph.compile(x, F.constant([4, 5]), doubled, doubled)
    assert names(model.outputs) == ["output_0", "output_1", "output_2", "output_3"]
    assert_same(run(model, [values]), [values, np.array([4, 5]), values * 2, values * 2])


def test_an_input_can_be_an_output_of_the_same_name(graph, run):
    graph.add_output(graph.add_input("float32", (2,), "state"), "state")
    assert_same(run(graph.compile(), [np.float32([1, 2])]), np.float32([1, 2]))


def test_default_and_inner_names_give_way_to_chosen_ones(graph):
    x = graph.add_input("float32", (1,))
    y = graph.add_input("float32", (1,), "input_0")
    graph.add_output(x * y + 1)
    graph.add_output(x - y, "output_0")
    graph.add_output(-x, "mul")
    model = graph.compile()
    assert names(model.inputs + model.outputs) == ["input_0_1", "input_0", "output_0_1", "output_0", "mul"]
    assert_same(run_checked(model, list(np.float32([[2], [3]]))), list(np.float32([[7], [-1], [-2]])))


def test_one_model_takes_any_size_of_a_named_dimension(graph, run):
    x = graph.add_input("float32", ("n", 2, 3))
    model = graph.compile(F.reshape(x, ("n", -1)) + F.arange("n")[:, None])
    for count in (1, 4):
        x = np.ones((count, 2, 3), np.float32)
        assert_same(run(model, [x]), x.reshape(count, 6) + np.arange(count)[:, None])


def test_the_result_is_optimised_and_the_graph_reusable(graph):
    x = graph.add_input("float32", (3,))
    F.exp(x)
    assert [layer.type for layer in graph.compile(x * (F.arange(3) + 1)).layers] == ["Mul"]
    assert [layer.type for layer in graph.compile(F.tanh(x)).layers] == ["Tanh"]


def test_a_chain_deeper_than_pythons_stack(graph):
    x = graph.add_input("int32", (1,))
    for _ in range(1200):
        x = x + 1
    assert_same(run_checked(graph.compile(x), [np.int32([5])]), np.int32([1205]))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda g, x: g.compile(), "at least one output"),
        (lambda g, x: g.compile([]), "at least one output"),
        (lambda g, x: (g.add_output(x), g.compile(x)), "has outputs already"),
        (lambda g, x: g.compile(None), "not this NoneType"),
        (
            lambda g, x: g.compile(x + ts.FunctionalGraph().add_input("float32", ())),
            "another FunctionalGraph",
        ),
        (lambda g, x: g.compile(F.zeros("btach")), r"'btach'.*\['batch'\]"),
        (lambda g, x: g.add_input("float32", (1,), "x"), "already named 'x'"),
        (lambda g, x: g.add_output(-x, "x"), "already named 'x'"),
        (lambda g, x: (g.add_output(x, "y"), g.add_output(x, "y")), "already named 'y'"),
        (lambda g, x: g.add_input("float32", (1,), ""), "not empty"),
        (lambda g, x: g.add_input("float32", None), "must be a tuple"),
        (lambda g, x: g.add_input("float32", (1.5,)), "takes integers"),
        (lambda g, x: g.add_input((1, 3), (1, 3)), "not a tensor type"),
        (lambda g, x: g.add_input_from(g.compile(x), 1), r"no input 1.*\['x'\]"),
        (lambda g, x: g.add_inputs("model.onnx"), "tensel.load"),
    ],
)
def test_mistakes(graph, mistake, message):
    with pytest.raises(ts.InputError, match=message):
        mistake(graph, graph.add_input("float32", ("batch",), "x"))
