"""Kinds of key and their containers, across the operations."""
