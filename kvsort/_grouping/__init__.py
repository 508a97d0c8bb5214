"""Finding the distinct keys, and bringing the rows of each together."""
