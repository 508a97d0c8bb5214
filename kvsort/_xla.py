"""Where pickles of the first release look for the functions of `kvsort.runtime`."""

from kvsort.runtime import entry_point, key_value_sort

__all__ = ["entry_point", "key_value_sort"]
