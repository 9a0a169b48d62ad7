"""Finding where the extreme of an axis is."""

from dataclasses import dataclass

import numpy as np

from tensel._ir.value import Primitive, Value


@dataclass(frozen=True)
class ArgReduce(Primitive):
    """Of (outer, length, inner), the index along `length` of the first or last extreme. A NaN beats all."""

    largest: bool
    last: bool

    def fold(self, inputs: list[np.ndarray], outputs: list[Value]) -> list[np.ndarray]:
        (x,) = inputs
        found = (np.argmax if self.largest else np.argmin)(x[:, ::-1] if self.last else x, 1, keepdims=True)
        return [x.shape[1] - 1 - found if self.last else found]
