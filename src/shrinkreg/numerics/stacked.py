"""An array that acts as one member's, and computes for all the members of a batch."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from shrinkreg.core.arrays import Array

ELEMENTWISE = {np.where, np.clip, np.zeros_like, np.ones_like}
REDUCTIONS = {np.sum, np.prod, np.mean, np.median, np.std, np.var, np.any, np.all}
REDUCTIONS |= {np.min, np.max, np.amin, np.amax, np.count_nonzero}
METHODS: dict[str, Any] = {f.__name__: f for f in (*REDUCTIONS, np.clip, np.dot)}
PRODUCTS = {(1, 1): "i,i->", (2, 1): "ij,j->i", (1, 2): "i,ij->j", (2, 2): "ij,jk->ik"}


class NotStackable(BaseException):
    """Not an `Exception`, so that a function's own `except` cannot take it for its own trouble."""


class Stacked(NDArrayOperatorsMixin):
    """The first `lead` axes of `values` are the batch, and no operation can reach them."""

    def __init__(self, values: Array, lead: int) -> None:
        self._values, self._lead = values, lead
        self.shape = values.shape[lead:]
        self.ndim = len(self.shape)

    @staticmethod
    def of(value: Any, lead: int) -> Stacked:
        """From one of these, or from an array that all the members share."""
        if isinstance(value, Stacked):
            return value
        return Stacked(np.asarray(value)[(None,) * lead], lead)

    def padded(self, ndim: int) -> Array:
        """Every member's values, with the leading axes that broadcasting to `ndim` would add."""
        return self._values[(slice(None),) * self._lead + (None,) * (ndim - self.ndim)]

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotStackable

    # Each of these would need one member's actual numbers.
    __bool__ = __float__ = __int__ = __index__ = __array__ = __setitem__ = __repr__ = _refuse

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Stacked:
        key = key if isinstance(key, tuple) else (key,)
        if not all(k is None or k is ... or type(k) in (int, slice) for k in key):
            raise NotStackable
        return Stacked(self._values[(slice(None),) * self._lead + key], self._lead)

    @property
    def T(self) -> Stacked:
        if self.ndim > 2:
            raise NotStackable
        return Stacked(self._values.mT, self._lead) if self.ndim == 2 else self

    mT = T

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(METHODS.get(name) or self._refuse(), self)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Stacked:
        if ufunc is np.matmul and not options:
            return self._product(*operands)
        if method != "__call__" or options or ufunc.signature or ufunc.nout != 1:
            raise NotStackable
        return self._elementwise(ufunc, operands)

    def __array_function__(self, function: Any, _: Any, operands: Any, options: Any) -> Stacked:
        if function in REDUCTIONS and operands[0] is self:
            return self._reduced(function, *operands[1:], **options)
        if options:
            raise NotStackable
        if function in ELEMENTWISE and (function is not np.where or len(operands) == 3):
            return self._elementwise(function, operands)
        if function is np.dot:
            return self._product(*operands)
        if function is np.linalg.norm and len(operands) == 1:
            return self._reduced(np.linalg.vector_norm)
        if function is np.einsum:
            return self._einsum(*operands)
        raise NotStackable

    def _elementwise(self, function: Callable[..., Array], operands: Any) -> Stacked:
        ndim = max(a.ndim if isinstance(a, Stacked) else np.ndim(a) for a in operands)
        arrays = (a.padded(ndim) if isinstance(a, Stacked) else a for a in operands)
        return Stacked(function(*arrays), self._lead)

    def _reduced(
        self, function: Callable[..., Array], axis: Any = None, *, keepdims: bool = False
    ) -> Stacked:
        own = range(self.ndim) if axis is None else normalize_axis_tuple(axis, self.ndim)
        axes = tuple(self._lead + i for i in own)
        return Stacked(function(self._values, axis=axes, keepdims=keepdims), self._lead)

    def _product(self, left: Any, right: Any) -> Stacked:
        """Of vectors and matrices."""
        a, b = (Stacked.of(operand, self._lead) for operand in (left, right))
        return self._einsum(PRODUCTS.get((a.ndim, b.ndim)) or self._refuse(), a, b)

    def _einsum(self, subscripts: str, *operands: Any) -> Stacked:
        """Where the subscripts name the result's axes, and any ... stands for no axis."""
        inputs, output = subscripts.replace("...", "").replace(" ", "").split("->")
        terms, stacks = inputs.split(","), [Stacked.of(a, self._lead) for a in operands]
        if [len(term) for term in terms] != [stack.ndim for stack in stacks]:
            raise NotStackable
        subscripts = ",".join(f"...{term}" for term in terms) + f"->...{output}"
        return Stacked(np.einsum(subscripts, *(stack._values for stack in stacks)), self._lead)
