"""One row that is too long for the cache, shared between threads."""
