"""XLA's calling convention: a `[a, b, c]` block sorted in place along `b`, in total order."""

from kvsort._api.xla import entry_point, key_value_sort

__all__ = ["entry_point", "key_value_sort"]
