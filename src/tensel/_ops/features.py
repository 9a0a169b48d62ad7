"""The numeric operators of classical machine learning, which prepare features or fit a line to them."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Literal

import numpy as np

from tensel._ir import dtypes, expr, maths
from tensel._ir.value import Value
from tensel._ops.builder import Builder
from tensel._ops.elementwise import through_float
from tensel._ops.normalisation import lp_normalization
from tensel._ops.registry import op

DOMAIN = "ai.onnx.ml"


@op("ArrayFeatureExtractor", domain=DOMAIN)
def array_feature_extractor(b: Builder, x: Value, indices: Value) -> Value:
    return b.take(b.reshape(x, (1, -1)) if x.rank == 1 else x, b.reshape(indices, (-1,)), -1)


@op("Binarizer", domain=DOMAIN)
def binarizer(b: Builder, x: Value, *, threshold: float = 0.0) -> Value:
    return b.map(partial(through_float, lambda a: (a > expr.uniform(threshold, a.dtype)).cast(a.dtype)), x)


@op("Scaler", domain=DOMAIN)
def scaler(
    b: Builder, x: Value, *, offset: Sequence[float] = (0.0,), scale: Sequence[float] = (1.0,)
) -> Value:
    numbers = (b.constant(values, dtypes.FLOAT32) for values in (offset, scale))
    return b.map(lambda a, o, s: (a.cast(dtypes.FLOAT32) - o) * s, x, *numbers)


@op("Normalizer", domain=DOMAIN)
def normalizer(b: Builder, x: Value, *, norm: Literal["MAX", "L1", "L2"] = "MAX") -> Value:
    x = b.cast(x, dtypes.FLOAT32)
    if norm == "MAX":
        return b.map(lambda a, top: expr.where(expr.equal(top, 0), a, a / top), x, b.reduce("max", x, [-1]))
    return lp_normalization(b, x, p=1 if norm == "L1" else 2)


@op("Imputer", domain=DOMAIN)
def imputer(
    b: Builder,
    x: Value,
    *,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Value:
    replaced = replaced_value_float if x.dtype.kind == "f" else replaced_value_int64
    missing = b.map(lambda a: maths.is_nan(a) if np.isnan(replaced) else expr.equal(a, replaced), x)
    return b.map(expr.where, missing, b.constant(imputed_value_floats or imputed_value_int64s, x.dtype), x)


@op("LinearRegressor", domain=DOMAIN)
def linear_regressor(
    b: Builder,
    x: Value,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (0.0,),
    post_transform: Literal["NONE"] = "NONE",
    targets: int = 1,
) -> Value:
    rows = b.reshape(b.cast(x, dtypes.FLOAT32), (-1, x.shape[-1]))
    product = b.matmul(rows, b.constant(np.reshape(coefficients, (targets, -1)).T, dtypes.FLOAT32))
    return b.map(expr.add, product, b.constant(intercepts, dtypes.FLOAT32))


@op("TfIdfVectorizer")
def tf_idf_vectorizer(
    b: Builder,
    x: Value,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: Literal["TF", "IDF", "TFIDF"],
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int],
    weights: Sequence[float] = (),
) -> Value:
    """Compares every window of the tokens with every n-gram of the pool."""
    length = x.shape[-1]
    tokens = b.reshape(x, (*x.shape, 1))
    counts = []
    for size, words in enumerate(np.split(np.asarray(pool_int64s), ngram_counts)[1:], 1):
        grams = words.reshape(-1, size)
        total = b.full((*x.shape[:-1], len(grams)), 0, dtypes.FLOAT32)
        widest = 1 if size == 1 else min(max_skip_count + 1, (length - 1) // (size - 1))
        for gap in range(1, widest + 1) if min_gram_length <= size <= max_gram_length else ():
            starts = length - gap * (size - 1)
            matches = (
                b.map(
                    expr.equal,
                    b.narrow(tokens, -2, i * gap, i * gap + starts),
                    b.constant(grams[:, i], x.dtype),
                )
                for i in range(size)
            )
            hits = b.cast(reduce(partial(b.map, expr.bit_and), matches), dtypes.FLOAT32)
            total = b.map(expr.add, total, b.reduce("sum", hits, [-2], keep=False))
        counts.append(total)
    y = b.concat(counts, -1)
    if mode == "IDF":
        y = b.map(lambda a: expr.at_most(a, 1), y)
    if weights and mode != "TF":
        y = b.map(expr.multiply, y, b.constant(weights, dtypes.FLOAT32))
    # A column that no n-gram has takes a zero from the end.
    sources = np.full(max(ngram_indexes) + 1, -1)
    sources[list(ngram_indexes)] = np.arange(len(ngram_indexes))
    return b.take(b.pad(y, [0] * y.rank, [0] * (y.rank - 1) + [1]), b.constant(sources), -1)
