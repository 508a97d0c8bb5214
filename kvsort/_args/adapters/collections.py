"""Deques, which are read as lists are."""

from kvsort._args.adapters.builtins import read

__all__ = ["read"]
