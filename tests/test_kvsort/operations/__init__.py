"""The public functions, each in the files that bear its name."""
