"""Kernels on strings, which are read where they lie: hashing, comparing and numbering in order."""
