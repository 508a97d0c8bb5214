"""Sorting flat columns. `dispatch` picks a strategy from `short`, `cached` or `long`."""
