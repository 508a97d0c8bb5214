"""What kernels are written in: spans, vectors, and the operations on them that Numba lacks."""
