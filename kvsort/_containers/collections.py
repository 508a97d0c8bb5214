"""Deques and ordered dicts, which are read as lists and dicts are."""

from kvsort._containers.builtins import read_keys, read_table, read_values

__all__ = ["read_keys", "read_table", "read_values"]
