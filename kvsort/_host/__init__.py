"""The process that kvsort is a guest in: its threads, forks and stacks. No Numba here."""
