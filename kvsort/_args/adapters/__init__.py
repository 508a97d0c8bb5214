"""Other libraries' containers as NumPy arrays."""
