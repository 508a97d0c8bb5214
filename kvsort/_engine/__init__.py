"""Drivers: they pick a strategy, allocate for it and run its kernels.

They take flat, C-contiguous arrays of unsigned integers, already validated, and are written in the
Python that Numba compiles, so that `@njit` callers run the very same code. An output that is not
wanted is an empty array.
"""
