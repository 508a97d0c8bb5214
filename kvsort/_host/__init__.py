"""The process that kvsort is a guest in: its threads, forks, memory and files. No Numba here."""
