"""Threads, processes and the limits of the machine."""
