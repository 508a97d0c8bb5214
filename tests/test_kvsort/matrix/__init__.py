"""The tables behind `test_matrix.py`: kinds of key, containers, and operations with oracles."""
