"""Rows, and buckets of long rows, that fit in cache."""
