"""Callers in `@njit` code, compiled entries, and what they need of Numba."""
