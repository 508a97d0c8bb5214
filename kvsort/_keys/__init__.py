"""Checking Python callers' arguments, and putting them in the flat form that drivers take."""
