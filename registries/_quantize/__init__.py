"""Choosing scales and zero points: the calibrator, its kernels, and the search on weights."""
