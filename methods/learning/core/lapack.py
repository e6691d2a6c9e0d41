"""Symmetric matrices in compiled loops, by the BLAS and LAPACK routines that Numba lacks.

Only a matrix's upper triangle is written and read. To Fortran, that is the lower one.
"""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from neurosieve.methods.learning.core.compiler import kernel


def _routine(library: str, name: str, arguments: int) -> Any:
    """By name, as a kernel that held the address could not be cached."""
    symbol = f"neurosieve_{name}"
    add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(symbol, types.void(*[types.voidptr] * arguments))


_dsyrk = _routine("blas", "dsyrk", 10)
_dpotrf = _routine("lapack", "dpotrf", 5)
_dpotrs = _routine("lapack", "dpotrs", 8)
_dtrtri = _routine("lapack", "dtrtri", 6)
# Fortran takes every argument by address.
_L, _N, _T = (np.array([ord(letter)], np.uint8) for letter in "LNT")
_ONE, _ZERO = np.ones(1), np.zeros(1)


@kernel
def _integer(value: int) -> np.ndarray:
    cell = np.empty(1, np.int32)
    cell[0] = value
    return cell


@kernel
def cross_product(A: np.ndarray) -> np.ndarray:
    """The smaller of A'A and AA'; the first for a square A."""
    size, depth, width = _integer(min(A.shape)), _integer(max(A.shape)), _integer(A.shape[1])
    product, side = np.empty((size[0], size[0])), _N if A.shape[1] <= len(A) else _T
    _dsyrk(
        _L.ctypes, side.ctypes, size.ctypes, depth.ctypes, _ONE.ctypes, A.ctypes, width.ctypes,
        _ZERO.ctypes, product.ctypes, size.ctypes,
    )  # fmt: skip
    return product


@kernel
def _factor(matrix: np.ndarray, ridge: float) -> np.ndarray:
    factor = matrix.copy()
    for i in range(len(factor)):
        factor[i, i] += ridge
    size, status = _integer(len(factor)), _integer(0)
    _dpotrf(_L.ctypes, size.ctypes, factor.ctypes, size.ctypes, status.ctypes)
    return factor


@kernel
def solve_in_place(matrix: np.ndarray, ridge: float, vector: np.ndarray) -> None:
    """Multiply the vector by the inverse of a positive semi-definite matrix plus a ridge."""
    factor = _factor(matrix, ridge)
    size, count, status = _integer(len(factor)), _integer(1), _integer(0)
    _dpotrs(
        _L.ctypes, size.ctypes, count.ctypes, factor.ctypes, size.ctypes, vector.ctypes,
        size.ctypes, status.ctypes,
    )  # fmt: skip


@kernel
def trace_of_inverse(matrix: np.ndarray, ridge: float) -> float:
    factor = _factor(matrix, ridge)
    size, status = _integer(len(factor)), _integer(0)
    _dtrtri(_L.ctypes, _N.ctypes, size.ctypes, factor.ctypes, size.ctypes, status.ctypes)
    trace = 0.0
    for i in range(len(factor)):
        for j in range(i, len(factor)):
            trace += factor[i, j] * factor[i, j]
    return trace
