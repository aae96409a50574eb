"""The default backend: gradients for NumPy code, from the autograd package."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import autograd
import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, defvjp_argnums, primitive
from autograd.tracer import getval, isbox

from gtn.backends.base import Array, Pullback, no_second_derivative
from gtn.backends.numpy import NumpyBackend


@primitive
def _attached(value: np.ndarray, pullback: Pullback, *inputs: Array) -> np.ndarray:
    return value


def _attached_vjp(positions: Sequence[int], value: Array, arguments: Sequence[Any], _: Any) -> Callable:
    pullback, *inputs = arguments[1:]

    def vjp(cotangent: Array) -> list[np.ndarray]:
        # Boxes that are left at this point belong to an enclosing derivative.
        if isbox(cotangent) or any(map(isbox, inputs)):
            raise no_second_derivative()
        gradients = pullback(np.asarray(cotangent))
        wanted = [(gradients[position - 2], inputs[position - 2]) for position in positions]
        return [np.zeros_like(x) if dx is None else np.asarray(dx, np.result_type(x)) for dx, x in wanted]

    return vjp


defvjp_argnums(_attached, _attached_vjp)

_tanh = primitive(np.tanh)
defvjp(_tanh, lambda y, x: lambda dy: dy * (1 - y * y))  # autograd's own divides by cosh², which overflows.


class AutogradBackend(NumpyBackend):
    name = "autograd"
    functions = SimpleNamespace(**vars(anp) | {"tanh": _tanh})

    def owns(self, array: object) -> bool:
        return bool(isbox(array))

    def to_numpy(self, array: Array) -> np.ndarray:
        return np.asarray(getval(array))

    def needs_gradient(self, array: Array) -> bool:
        return self.owns(array)

    def attach(self, value: np.ndarray, inputs: Sequence[Array], pullback: Pullback) -> Array:
        return _attached(super().attach(value, inputs, pullback), pullback, *inputs)

    def value_and_grad(
        self, function: Callable[..., Array], arguments: Sequence[np.ndarray]
    ) -> tuple[float, list[np.ndarray]]:
        value, gradients = autograd.value_and_grad(lambda boxes: function(*boxes))(tuple(arguments))
        return float(value), list(gradients)

    def vjp(
        self, function: Callable[..., Array], arguments: Sequence[np.ndarray], cotangent: np.ndarray
    ) -> list[np.ndarray]:
        """The gradient of `cotangent · function(*arguments)` by each argument."""
        pullback, _ = autograd.make_vjp(lambda boxes: function(*boxes))(tuple(arguments))
        return list(pullback(cotangent))


BACKEND = AutogradBackend()
