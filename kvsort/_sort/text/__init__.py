"""Text and bytes, read where they lie, and numbered in order."""
