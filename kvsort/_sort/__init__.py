"""Sorting flat columns. `dispatch` picks a strategy from `lanes`, `cached` or `long`."""
