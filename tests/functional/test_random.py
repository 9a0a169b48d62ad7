"""Distributions, against their definitions. Each margin is at least five standard errors."""

import numpy as np
import pytest

import tensel.functional as F
from tests.functional.harness import assert_as_declared, build

N = 20_000
ZEROS = np.zeros(N, np.float32)
WEIGHTS = np.float32([1, 0, 3, 4])


def draw(run, function, array=ZEROS, shape=None):
    model, outputs = build(function, [array], shape and [shape])
    results = run(model, [array])
    assert_as_declared(results, outputs, shape and {})
    return results


def assert_frequencies(values, expected):
    found = np.bincount(values.ravel(), minlength=len(expected)) / values.size
    np.testing.assert_allclose(found, expected, atol=0.02)
    np.testing.assert_array_equal(found > 0, np.array(expected) > 0)


@pytest.mark.parametrize("shape", [None, (None,)])
def test_uniform(run, shape):
    first, second = draw(run, lambda x: (F.rand(2, N // 2), F.rand_like(x)), shape=shape)
    for values in (first, second):
        assert_frequencies((values * 5).astype(int), [0.2] * 5)
    assert abs(np.corrcoef(first.ravel(), second)[0, 1]) < 0.04


def test_normal(run):
    def results(x):
        return F.randn(N), F.randn_like(x), F.normal(3, 2, (N,)), F.normal(x - 1, 0.5), F.normal_like(x, 1, 4)

    for values, (mean, std) in zip(
        draw(run, results), [(0, 1), (0, 1), (3, 2), (-1, 0.5), (1, 4)], strict=True
    ):
        assert values.shape == (N,)
        assert_frequencies(np.digitize((values - mean) / std, [-1, 0, 1]), [0.1587, 0.3413, 0.3413, 0.1587])


def test_integers(run):
    def results(x):
        return (
            F.randint(4, (N,)),
            F.randint(-2, 2, (N,)) + 2,
            F.randint_like(x, 4),
            F.randint(10**9, size=(N,)),
        )

    plain, shifted, like, large = draw(run, results)
    assert (plain.dtype, like.dtype) == (np.int64, np.float32)
    for values in (plain, shifted, like.astype(int), large % 4):
        assert_frequencies(values, [0.25] * 4)
    assert_frequencies(large // (10**9 // 20), [0.05] * 20)
    assert abs(large.mean() / 10**9 - 0.5) < 0.011


def test_bernoulli(run):
    (values,) = draw(run, F.bernoulli, np.tile(np.float32([0, 0.3, 1]), (N, 1)))
    for column, expected in zip(values.T.astype(int), [[1, 0], [0.7, 0.3], [0, 1]], strict=True):
        assert_frequencies(column, expected)


def test_multinomial_with_replacement(run):
    (values,) = draw(run, lambda w: F.multinomial(w, N, replacement=True), WEIGHTS)
    assert_frequencies(values, WEIGHTS / 8)


def test_multinomial_without_replacement(run):
    (values,) = draw(run, lambda w: F.multinomial(w, 3), np.tile(WEIGHTS, (N, 1)))
    assert (np.sort(values) == [0, 2, 3]).all()
    assert_frequencies(values[:, 0], WEIGHTS / 8)


def test_random_choice(run):
    def results(w):
        items = F.constant([3, 2, 1, 0])
        return F.random_choice(items, N), F.random_choice(items, (2, N // 2), p=w), F.random_choice(w)

    even, weighted, one = draw(run, results, WEIGHTS)
    assert_frequencies(even, [0.25] * 4)
    assert_frequencies(weighted, WEIGHTS[::-1] / 8)
    assert one.shape == () and one in WEIGHTS


def test_a_seed_repeats(run):
    first, again, other = (
        draw(run, lambda x, s=seed: F.rand_like(x, seed=s))[0] for seed in (2**40, 2**40, 2**40 + 1)
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).mean() > 0.99
