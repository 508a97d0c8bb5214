"""The tables behind `keys/test_matrix.py`: kinds of key, containers, operations and oracles."""
