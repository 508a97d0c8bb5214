"""Typed columns: keys, their nulls and what they mean, whichever container they came in."""
