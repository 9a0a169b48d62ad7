import inspect
import re
from functools import cache, partial

import numpy as np
import pytest

import tensel.functional as F
from tests.functional.cases import CASES
from tests.functional.harness import assert_as_declared, assert_same, build, run_checked
from tests.support.samples import shared_file

# These have test files of their own.
RANDOM = {"bernoulli", "multinomial", "normal", "normal_like", "random_choice"}
RANDOM |= {f"rand{kind}{like}" for kind in ("", "n", "int") for like in ("", "_like")}
FORWARD = {"forward", "forward_with_copy"}
NOT_IN_SENTIS = {"glsl", "group_norm", "linear", "nan_to_num", "silu"}
FUNCTIONS = {name: getattr(F, name) for name in F.__all__ if name != "FunctionalTensor"}


def each(keep=lambda case: True):
    return [pytest.param(i, id=f"{case.name}-{i}") for i, case in enumerate(CASES) if keep(case)]


@cache
def static_model(index):
    case = CASES[index]
    return build(partial(case.call, getattr(F, case.name)), case.inputs)


@pytest.mark.parametrize("index", each())
def test_matches_numpy(index, run):
    case = CASES[index]
    model, outputs = static_model(index)
    results = run(model, case.inputs)
    assert_same(results, case.expected(), atol=case.atol)
    assert_as_declared(results, outputs, {} if case.data_sized else None)


@pytest.mark.parametrize("index", each(lambda case: case.inputs and not case.static_only))
def test_matches_numpy_with_named_dimensions(index):
    case = CASES[index]
    shapes = [[f"d{i}_{axis}" for axis in range(x.ndim)] for i, x in enumerate(case.inputs)]
    sizes = {f"d{i}_{axis}": size for i, x in enumerate(case.inputs) for axis, size in enumerate(x.shape)}
    model, outputs = build(partial(case.call, getattr(F, case.name)), case.inputs, shapes)
    results = run_checked(model, case.inputs)
    assert_same(results, case.expected(), atol=case.atol)
    assert_as_declared(results, outputs, sizes)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_other_float_types_stay_as_they_are(dtype):
    def results(x):
        functions = [F.erf, F.gelu, F.log1p, F.softmax, F.instance_norm, F.reduce_variance]
        return [*(function(x) for function in functions), F.conv1d(x, np.ones((1, 2, 2)))]

    x = np.random.default_rng(0).random((1, 2, 5)).astype(dtype)
    single = x.astype(np.float32)
    found = run_checked(build(results, [x])[0], [x])
    assert {array.dtype for array in found} == {x.dtype}
    assert_same(found, run_checked(build(results, [single])[0], [single]), rtol=1e-2, atol=1e-2)


def test_every_function_has_a_case():
    assert {f.__name__ for f in FUNCTIONS.values()} == {case.name for case in CASES} | RANDOM | FORWARD | {
        "glsl"
    }


def test_every_function_is_typed_and_documented():
    for name, function in FUNCTIONS.items():
        assert function.__doc__, name
        assert set(function.__annotations__) == {*inspect.signature(function).parameters, "return"}, name


def test_an_alias_is_the_function_that_it_spells():
    assert F.mat_mul is F.matmul and F.cat is F.concat
    for name in FUNCTIONS.keys() - {"cat"}:
        assert name.replace("_", "") == FUNCTIONS[name].__name__.replace("_", "")


def test_every_name_of_sentis_is_there_in_snake_case():
    names = shared_file("sentis/functional.txt").read_text(encoding="utf-8").split()
    assert len(names) == len(set(FUNCTIONS.values())) - len(NOT_IN_SENTIS)
    for name in names:
        words = re.findall(r"NaN|\dD$|[A-Z]+(?![a-z])\d?|[A-Z][a-z]+(?:\d+[A-Z][a-z]+|\d+P|\d+$)?", name)
        assert "_".join(words).lower() in FUNCTIONS, name
