"""Declaring, compiling and caching kernels. Numba's internals are used here and nowhere else."""
