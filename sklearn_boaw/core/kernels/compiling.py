"""How kernels are declared, and the array types that they accept."""

from collections.abc import Callable
from typing import Any

import numba
from numba import types


def reads(dtype: str, ndim: int) -> types.Array:
    """Describe a contiguous argument that is only read, and so may be read-only."""
    return types.Array(getattr(types, dtype), ndim, "C", readonly=True)


def writes(dtype: str, ndim: int) -> types.Array:
    """Describe a contiguous argument that is written to."""
    return types.Array(getattr(types, dtype), ndim, "C")


def kernel(*arguments: types.Type) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function for exactly these arguments, without the GIL, and cache it on disk."""

    def compile_function(function: Callable[..., Any]) -> Any:
        options = {"nogil": True, "error_model": "numpy"}
        try:
            return numba.njit(arguments, cache=True, **options)(function)
        except (
            RuntimeError,
            OSError,
        ):  # nowhere to write: neither the install nor the user's cache
            return numba.njit(arguments, **options)(function)

    return compile_function


# A part of a kernel. A `reduction` may reorder its sums, which lets them be vectorised.
routine: Any = numba.njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True)
reduction: Any = numba.njit(
    error_model="numpy", forceinline=True, no_cpython_wrapper=True, fastmath={"reassoc", "contract"}
)
