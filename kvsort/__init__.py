"""Fast, stable key-value sorting for NumPy and Numba."""
