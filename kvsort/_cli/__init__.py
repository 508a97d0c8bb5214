"""`python -m kvsort`."""
