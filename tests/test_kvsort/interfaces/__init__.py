"""The other ways in: NumPy's names, Dask, PyTorch, JAX, files, the command and the runtime."""
