"""The words that each operation's front end is written in, and how compiled code gets to it.

A front end is a driver that takes the user's arguments. Python interprets it on any container.
It is also compiled: for `@njit` callers' arrays, and as an entry for small calls from Python.
"""
