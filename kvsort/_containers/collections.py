"""Deques and ordered dicts, which are read as lists and dicts are."""

from kvsort._containers.builtins import read, read_keys, table

__all__ = ["read", "read_keys", "table"]
