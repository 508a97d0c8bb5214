"""Compiled loops. They trust their arguments: whoever calls one has validated sizes first."""
