"""What `_args` does for Python callers, for `@njit` callers."""
