"""The operators on optional values, for the plain tensors that they also take."""

from tensel._ir.value import Value
from tensel._ops.builder import Builder
from tensel._ops.registry import op


@op("OptionalHasElement")
def optional_has_element(b: Builder, x: Value | None = None) -> Value:
    return b.constant(x is not None)


@op("OptionalGetElement")
def optional_get_element(b: Builder, x: Value) -> Value:
    return x
